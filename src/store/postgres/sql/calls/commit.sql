-- Carries out store/commit.ts. The twin of store/sqlite/commit.ts.

CREATE FUNCTION holds(expectation jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  CASE expectation ->> 'kind'
    WHEN 'cell' THEN
      RETURN read_cell(expectation -> 'cell') IS NOT DISTINCT FROM expectation ->> 'value';
    WHEN 'holder' THEN
      RETURN EXISTS (SELECT FROM uniques WHERE key = (expectation ->> 'key')::bytea AND id = expectation ->> 'id');
    WHEN 'step' THEN
      RETURN (SELECT head FROM steps WHERE journal = expectation ->> 'journal' AND number = (expectation -> 'step')::int)
        IS NOT DISTINCT FROM expectation ->> 'head';
  END CASE;
END $$;

-- Where the job is, if it is still as it was read.
CREATE FUNCTION address_of(entry jsonb) RETURNS tid LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT CASE WHEN state = entry ->> 'state' AND payload = entry ->> 'payload' THEN ctid END FROM jobs WHERE id = entry ->> 'key'
  );
END $$;

CREATE FUNCTION apply_move(move jsonb, dead_set jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  address tid := address_of(move -> 'entry');
  origin jobs;
  q queues;
BEGIN
  DELETE FROM jobs WHERE ctid = address AND state <> 'running' RETURNING * INTO origin;
  IF NOT FOUND THEN RETURN false; END IF;
  IF origin.state = 'waiting' THEN
    q := vacate(queue_named(origin.queue), origin);
    PERFORM save_queue(q);
  ELSE
    PERFORM count_jobs(origin.state, -1);
  END IF;
  IF origin.state <> 'blocked' THEN origin.serial := NULL; END IF;
  IF move -> 'destination' ->> 'to' <> 'suspended' AND (origin.state <> 'waiting' OR NOT is_in_lane(origin.place, ranks_of(q))) THEN
    origin.turn := NULL;
    origin.arrival := NULL;
  END IF;
  PERFORM deliver(move -> 'destination', origin, dead_set);
  RETURN true;
END $$;

CREATE FUNCTION apply_rewrite(rewrite jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  address tid := address_of(rewrite -> 'entry');
  job jobs := job_from(rewrite -> 'job');
  q queues := queue_named(job.queue);
BEGIN
  UPDATE jobs SET payload = job.payload, dropped_ms = job.dropped_ms WHERE ctid = address;
  IF NOT FOUND THEN RETURN false; END IF;
  IF octet_length(job.payload) > q.largest_bytes THEN
    q.largest_bytes := octet_length(job.payload);
    PERFORM save_queue(q);
  END IF;
  RETURN true;
END $$;

CREATE FUNCTION apply_flag(flag jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  address tid := address_of(flag -> 'entry');
BEGIN
  IF flag ->> 'as' = 'cancelled' THEN
    UPDATE jobs SET is_cancelled = true WHERE ctid = address AND token IS NOT NULL AND is_cancelled IS NULL;
  ELSE
    UPDATE jobs SET is_final = true WHERE ctid = address AND token IS NOT NULL AND is_final IS NULL;
  END IF;
  RETURN FOUND;
END $$;

CREATE FUNCTION apply_under(under jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM jobs WHERE id = under ->> 'key' AND token = under ->> 'token' AND is_cancelled IS NULL;
  IF NOT FOUND THEN RETURN false; END IF;
  IF under ? 'payload' THEN UPDATE jobs SET payload = under ->> 'payload' WHERE id = under ->> 'key'; END IF;
  RETURN true;
END $$;

CREATE FUNCTION apply_commit(change jsonb, dead_set jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  FOR n IN 0 .. coalesce(jsonb_array_length(change -> 'expect'), 0) - 1 LOOP
    IF NOT holds(change -> 'expect' -> n) THEN RETURN false; END IF;
  END LOOP;
  IF change ? 'under' AND NOT apply_under(change -> 'under') THEN RETURN false; END IF;
  IF change ? 'move' AND NOT apply_move(change -> 'move', dead_set) THEN RETURN false; END IF;
  IF change ? 'rewrite' AND NOT apply_rewrite(change -> 'rewrite') THEN RETURN false; END IF;
  IF change ? 'flag' AND NOT apply_flag(change -> 'flag') THEN RETURN false; END IF;
  IF change ? 'effects' THEN PERFORM carry_out(change -> 'effects'); END IF;
  RETURN true;
END $$;

-- Says which of the first commits happened: of all, unless the call has done enough.
CREATE FUNCTION call_commit(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  made boolean[] := '{}';
  change jsonb;
BEGIN
  FOR change IN SELECT jsonb_array_elements(request -> 'commits') LOOP
    made := made || apply_commit(change, request -> 'deadSet');
    PERFORM spend(chore_bytes());
    EXIT WHEN is_spent();
  END LOOP;
  RETURN to_json(made);
END $$;
