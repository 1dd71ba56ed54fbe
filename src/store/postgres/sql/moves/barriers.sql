-- The twin of store/sqlite/barriers.ts. Each job at a barrier but the first is blocked, and they stand by their serials.

CREATE VIEW behind AS SELECT id, barrier, serial FROM jobs WHERE state = 'blocked' AND serial IS NOT NULL;

-- Gives the job's serial, unless it is first.
CREATE FUNCTION join_barrier(wanted bytea, barrier_name text, joiner text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  leader text := (SELECT first_id FROM barriers WHERE key = wanted);
BEGIN
  IF leader IS NULL THEN INSERT INTO barriers VALUES (wanted, barrier_name, joiner, nextval('serials')); END IF;
  RETURN CASE WHEN leader <> joiner THEN nextval('serials') END;
END $$;

-- If the job is first, the next goes on.
CREATE FUNCTION leave_barrier(wanted bytea, leaver text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  reached bigint := (SELECT serial FROM barriers WHERE key = wanted AND first_id = leaver);
  follower behind;
BEGIN
  IF reached IS NULL THEN RETURN; END IF;
  SELECT * INTO follower FROM behind WHERE barrier = wanted AND serial > reached ORDER BY serial LIMIT 1;
  IF NOT FOUND THEN
    DELETE FROM barriers WHERE key = wanted;
    RETURN;
  END IF;
  UPDATE barriers SET first_id = follower.id, serial = follower.serial WHERE key = wanted;
  PERFORM unblock(follower.id);
END $$;

CREATE FUNCTION call_firsts(request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT coalesce(json_agg(json_build_object('barrier', name, 'id', first_id)), '[]')
  FROM (SELECT * FROM barriers WHERE key > key_of(utf8(request ->> 'after')) ORDER BY key LIMIT 200) page
$$;

-- Gives a page of the blocked jobs' barriers and ids, with as many of their entries as fit. `rest` is the barrier after those read.
CREATE FUNCTION call_blocked(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  page constant int := 200;
  is_forward boolean := request ->> 'side' = 'front';
  resumed behind;
  b barriers;
  seen int := 0;
  bound bigint;
  more text[];
  ids text[] := '{}';
  names text[] := '{}';
  rest text;
BEGIN
  SELECT id, CASE WHEN state = 'blocked' THEN barrier END, serial INTO resumed FROM jobs WHERE id = request ->> 'id';
  FOR b IN
    SELECT * FROM barriers WHERE key >= key_of(utf8(request ->> 'barrier')) AND key < past(utf8(request ->> 'prefix')) ORDER BY key
  LOOP
    seen := seen + 1;
    IF seen > page OR cardinality(ids) > page THEN rest := b.name; EXIT; END IF;
    bound := CASE WHEN resumed.barrier = b.key AND resumed.serial IS NOT NULL THEN resumed.serial WHEN is_forward THEN b.serial ELSE 1::bigint << 62 END;
    IF is_forward THEN
      more := ARRAY(SELECT id FROM behind WHERE barrier = b.key AND serial >= bound ORDER BY serial LIMIT page + 1);
    ELSE
      more := ARRAY(SELECT id FROM behind WHERE barrier = b.key AND serial <= bound ORDER BY serial DESC LIMIT page + 1);
    END IF;
    ids := ids || more;
    names := names || array_fill(b.name, ARRAY[cardinality(more)]);
  END LOOP;
  RETURN json_build_object('ids', ids[:page + 1], 'barriers', names[:page + 1], 'entries', entries(ids[:page]), 'rest', rest);
END $$;
