-- The twin of store/sqlite/journals.ts. A suspended job's row is blocked, and has no serial. It waits for the steps that
-- are awaited, and each loses that mark when its last pending child reports.

-- As STEP_SPAN in job/lineage.ts.
CREATE FUNCTION step_span() RETURNS bigint LANGUAGE sql IMMUTABLE AS $$ SELECT 1::bigint << 17 $$;

CREATE FUNCTION children_of(parent text, step bigint, failed boolean) RETURNS SETOF children LANGUAGE sql STABLE AS $$
  SELECT * FROM children
  WHERE journal = parent AND has_failed = failed AND position >= step * step_span() AND position < (step + 1) * step_span()
$$;

-- It looks from the back, since the index still has the children at the front that have ended.
CREATE FUNCTION has_pending(parent text, step bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT position FROM children_of(parent, step, false) ORDER BY position DESC LIMIT 1) IS NOT NULL;
END $$;

CREATE FUNCTION put_value(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO step_values VALUES (effect ->> 'journal', effect ->> 'key', coalesce(effect ->> 'value', ''))
  ON CONFLICT (journal, key) DO UPDATE SET value = excluded.value;
END $$;

CREATE FUNCTION record_step(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO steps VALUES (effect ->> 'journal', (effect -> 'step')::int, false, effect ->> 'head')
  ON CONFLICT (journal, number) DO UPDATE SET head = excluded.head;
  IF effect ? 'key' THEN PERFORM put_value(effect); END IF;
END $$;

CREATE FUNCTION enlist_children(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  parent text := effect ->> 'journal';
BEGIN
  WITH listed AS (SELECT * FROM jsonb_to_recordset(effect -> 'children') AS child("position" bigint, id text)),
  replaced AS (
    DELETE FROM children WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM children WHERE journal = parent AND has_failed AND position = listed.position) FROM listed
    ))
  )
  INSERT INTO children SELECT parent, false, position, id FROM listed
  ON CONFLICT (journal, has_failed, position) DO UPDATE SET id = excluded.id;
END $$;

CREATE FUNCTION reopen_child(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE children SET has_failed = false
  WHERE journal = effect ->> 'journal' AND has_failed AND position = (effect -> 'position')::bigint AND id = effect ->> 'id';
END $$;

CREATE FUNCTION forget_values(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM step_values WHERE journal = effect ->> 'journal' AND key = ANY (texts_in(effect -> 'keys'));
END $$;

CREATE FUNCTION report_child(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  parent text := effect ->> 'journal';
  spot bigint := effect -> 'position';
  step bigint := spot / step_span();
BEGIN
  DELETE FROM children WHERE journal = parent AND NOT has_failed AND position = spot AND id = effect ->> 'id';
  IF NOT FOUND THEN DELETE FROM children WHERE journal = parent AND has_failed AND position = spot AND id = effect ->> 'id'; END IF;
  IF NOT FOUND THEN RETURN; END IF;
  IF effect ? 'failed' THEN
    INSERT INTO children VALUES (parent, true, spot, effect ->> 'id');
    IF NOT EXISTS (SELECT FROM step_values WHERE journal = parent AND key = effect ->> 'key')
      OR NOT EXISTS (SELECT FROM steps WHERE journal = parent AND number = step AND NOT is_awaited)
    THEN
      PERFORM put_value(effect);
    END IF;
  ELSE
    PERFORM put_value(effect);
  END IF;

  IF has_pending(parent, step) THEN RETURN; END IF;
  UPDATE steps SET is_awaited = false WHERE journal = parent AND number = step AND is_awaited;
  IF NOT FOUND THEN RETURN; END IF;
  -- The parent may have been cancelled or deleted since it was suspended.
  IF NOT EXISTS (SELECT FROM steps WHERE journal = parent AND is_awaited)
    AND (SELECT state = 'blocked' AND serial IS NULL FROM jobs WHERE id = parent)
  THEN
    PERFORM unblock(parent);
  END IF;
END $$;

-- Marks those of the steps that have pending children, and no others. Says whether there are any.
CREATE FUNCTION await_steps(parent text, wanted jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  awaited int[] := ARRAY(SELECT step::int FROM jsonb_array_elements(wanted) step WHERE has_pending(parent, step::int));
BEGIN
  PERFORM spend(jsonb_array_length(wanted) * 4096);
  UPDATE steps SET is_awaited = NOT is_awaited WHERE journal = parent AND is_awaited <> (number = ANY (awaited));
  RETURN awaited <> '{}';
END $$;

-- Erases as much as one call may, and says whether that was all. The steps go last, since a journal is found by them.
CREATE FUNCTION erase_journal(parent text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  doomed tid[] := ARRAY(SELECT ctid FROM children WHERE journal = parent LIMIT most_jobs());
  stored record;
BEGIN
  DELETE FROM children WHERE ctid = ANY (doomed);
  IF cardinality(doomed) = most_jobs() THEN RETURN false; END IF;
  SELECT array_agg(ctid) FILTER (WHERE n <= most_jobs() AND bytes_so_far - bytes < most_bytes()) AS doomed,
    count(*) AS seen, sum(bytes + 1024) AS bytes
  INTO stored
  FROM (
    SELECT *, row_number() OVER () AS n, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) AS bytes_so_far
    FROM (SELECT ctid, octet_length(value) AS bytes FROM step_values WHERE journal = parent LIMIT most_jobs() + 1) page
  ) sized;
  DELETE FROM step_values WHERE ctid = ANY (stored.doomed);
  PERFORM spend(stored.bytes);
  IF cardinality(stored.doomed) < stored.seen THEN RETURN false; END IF;
  DELETE FROM steps WHERE journal = parent;
  RETURN true;
END $$;
