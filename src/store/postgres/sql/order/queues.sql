-- A function reads a queue's row, hands it to those that change it, and saves it before anything else can read it.

CREATE FUNCTION queue_named(wanted text) RETURNS queues LANGUAGE plpgsql STABLE AS $$
DECLARE
  q queues;
BEGIN
  SELECT * INTO q FROM queues WHERE name = wanted ORDER BY version DESC LIMIT 1;
  IF FOUND THEN RETURN q; END IF;
  -- Workers may be asleep on a queue that has never been used.
  RETURN ROW(
    wanted, 0, '{"dynamic": false}', 0, 0, 0, 0, 0, 0, 0, 0, 0, '{}', '{}', 0, false, false, false, 0, false, true
  )::queues;
END $$;

CREATE FUNCTION save_queue(q queues) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  q.version := q.version + 1;
  IF q.version = 1 THEN
    INSERT INTO queues SELECT q.*;
    RETURN;
  END IF;
  UPDATE queues SET (
    name, version, settings, aging_epoch_ms, paused_until_ms, held_until_ms, ranked, listed, running, arrivals, front, lane,
    job_spans, head_spans, largest_bytes, has_turns, is_stale, limits_tenants, capped_tenants, has_parents, has_sleepers
  ) = ROW(q.*)
  WHERE name = q.name AND version = q.version - 1;
  ASSERT FOUND, 'A queue was saved from an old copy.';
END $$;

-- The next few after a name. Each is found by a seek, however many versions the one before has.
CREATE FUNCTION queue_names(after text, most int) RETURNS SETOF text LANGUAGE sql STABLE AS $$
  WITH RECURSIVE walk(found) AS (
    SELECT min(name) FROM queues WHERE name > after
    UNION ALL SELECT (SELECT min(name) FROM queues WHERE name > found) FROM walk WHERE found IS NOT NULL
  )
  SELECT found FROM walk WHERE found IS NOT NULL LIMIT most
$$;

CREATE FUNCTION is_dynamic(q queues) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT (q.settings -> 'dynamic')::boolean
$$;

-- Whether jobs that join the queue now are ranked, as opposed to listed.
CREATE FUNCTION is_ranking(q queues) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT is_dynamic(q) AND NOT q.is_stale
$$;

-- Whether the ranked jobs also stand in their tenants' lines. See lines.sql.
CREATE FUNCTION is_lined(q queues) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT is_ranking(q) AND (q.limits_tenants OR q.settings ? 'tenantConcurrency')
$$;

CREATE FUNCTION is_in_order(q queues) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN is_ranking(q) THEN q.listed = 0 ELSE q.ranked = 0 AND NOT q.is_stale END
$$;

-- The twin of `meets` in job/needs.ts.
CREATE FUNCTION meets(q queues, need text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT need IS NULL OR (is_dynamic(q) AND (need = 'ranks' OR NOT q.settings ? 'agingPerMinute'))
$$;

-- A job of this queue may be able to start. The bell rings only if some worker has gone to sleep on it.
CREATE FUNCTION wake(INOUT q queues) LANGUAGE plpgsql AS $$
BEGIN
  IF NOT q.has_sleepers THEN RETURN; END IF;
  q.has_sleepers := false;
  PERFORM ring('work ' || q.name);
END $$;
