-- A worker's lease, heartbeat and chores. The twin of store/sqlite/held.ts, roster.ts and upkeep.ts.

-- It never shortens a lease, unless that is from a clock that was ahead.
CREATE FUNCTION renew_lease(worker text, lease_ms float8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO workers AS w (id, lease_until_ms) VALUES (worker, now_ms() + lease_ms)
  ON CONFLICT (id) DO UPDATE SET lease_until_ms = excluded.lease_until_ms
  WHERE w.lease_until_ms NOT BETWEEN excluded.lease_until_ms AND excluded.lease_until_ms + clock_slack_ms();
END $$;

CREATE FUNCTION call_renew(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  PERFORM renew_lease(request ->> 'worker', (request -> 'leaseMs')::float8);
  RETURN 'null';
END $$;

-- The keys and tokens of a worker's leases, latest first.
CREATE FUNCTION held_by(holder text) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT to_json(ARRAY(
    SELECT json_build_object('key', id, 'token', token) FROM jobs
    WHERE state = 'running' AND worker = holder ORDER BY claim DESC, place DESC
  ))
$$;

-- Voids a worker's claims that have yet to arrive, and says what it holds.
CREATE FUNCTION call_fence(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  PERFORM call_renew(request);
  UPDATE workers SET fence = greatest(fence, (request -> 'claim')::bigint) WHERE id = request ->> 'worker';
  RETURN held_by(request ->> 'worker');
END $$;

-- Reads the first few of some leases. One that no longer stands is null, and with `ifLapsed` so is that of a live worker.
CREATE FUNCTION call_leases(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  name jsonb;
  lease json;
  leases json[] := '{}';
BEGIN
  FOR name IN SELECT jsonb_array_elements(request -> 'leases') LOOP
    SELECT json_build_object(
      'key', id, 'token', token, 'queue', queue, 'payload', payload, 'startedAtMs', at_ms, 'progress', progress,
      'ranAlone', is_alone IS NOT NULL, 'cancelled', coalesce(is_cancelled, is_final, false)
    )
    INTO lease FROM jobs j
    WHERE id = name ->> 'key' AND token = name ->> 'token' AND NOT (
      (request -> 'ifLapsed')::boolean AND EXISTS (SELECT FROM workers w WHERE w.id = j.worker AND lease_until_ms > now_ms())
    );
    leases := array_append(leases, lease);
    PERFORM spend(octet_length(lease::text));
    EXIT WHEN is_spent();
  END LOOP;
  RETURN to_json(leases);
END $$;

CREATE FUNCTION call_beat(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  ordered text := (SELECT command FROM workers WHERE id = request ->> 'worker');
BEGIN
  PERFORM call_renew(request), add_tallies(request -> 'tallies');
  UPDATE workers SET info = request ->> 'info', command = NULL WHERE id = request ->> 'worker';
  WITH reported AS (SELECT * FROM jsonb_populate_recordset(NULL::activity, request -> 'activity')),
  forgotten AS (
    DELETE FROM activity WHERE queue = ANY (ARRAY(SELECT queue FROM reported))
      AND bucket <= (SELECT min(bucket) FROM reported) - (request -> 'buckets')::int
  )
  INSERT INTO activity AS a SELECT * FROM reported ON CONFLICT (queue, bucket) DO UPDATE SET
    from_ms = least(a.from_ms, excluded.from_ms), to_ms = greatest(a.to_ms, excluded.to_ms),
    started = a.started + excluded.started, finished = a.finished + excluded.finished,
    failed = a.failed + excluded.failed, waited_ms = a.waited_ms + excluded.waited_ms;
  RETURN json_build_object('nowMs', now_ms(), 'command', ordered, 'revoked', ARRAY(
    SELECT CASE (SELECT is_cancelled IS NULL FROM jobs WHERE id = lease ->> 'key' AND token = lease ->> 'token')
      WHEN true THEN NULL WHEN false THEN 'cancelled' ELSE 'lost'
    END
    FROM jsonb_array_elements(request -> 'leases') lease
  ));
END $$;

CREATE FUNCTION call_note(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  UPDATE jobs SET progress = coalesce(request ->> 'progress', progress), is_alone = coalesce((request -> 'alone')::boolean, is_alone)
  WHERE id = request ->> 'key' AND token = request ->> 'token';
  IF FOUND THEN PERFORM tell_watchers(ARRAY[request ->> 'key']); END IF;
  RETURN 'null';
END $$;

-- Gives what a worker that is lapsed still holds. One that holds nothing is forgotten.
CREATE FUNCTION call_abandoned(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  held json := held_by(request ->> 'worker');
BEGIN
  DELETE FROM workers WHERE id = request ->> 'worker' AND lease_until_ms <= now_ms() AND json_array_length(held) = 0;
  RETURN held;
END $$;

-- Whatever the worker still holds lapses now.
CREATE FUNCTION call_leave(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  UPDATE workers SET lease_until_ms = 0, fence = (request -> 'claim')::bigint WHERE id = request ->> 'worker';
  IF (request -> 'holdsNothing')::boolean THEN PERFORM call_abandoned(request); END IF;
  RETURN 'null';
END $$;

-- It takes the lock, as renewals do, so it names nobody while those can't get through.
CREATE FUNCTION call_lapsed(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  lapsed text[] := ARRAY(SELECT id FROM workers WHERE id > '' AND lease_until_ms <= now_ms() LIMIT 100);
BEGIN
  IF lapsed <> '{}' THEN PERFORM call_renew(request); END IF;
  RETURN to_json(lapsed);
END $$;

CREATE FUNCTION call_lead(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  for_ms float8 := request -> 'forMs';
BEGIN
  DELETE FROM leaders WHERE chore = request ->> 'chore'
    AND (worker = request ->> 'worker' OR until_ms NOT BETWEEN now_ms() AND now_ms() + for_ms + clock_slack_ms());
  INSERT INTO leaders SELECT request ->> 'chore', request ->> 'worker', now_ms() + for_ms WHERE for_ms > 0 ON CONFLICT DO NOTHING;
  RETURN to_json(FOUND);
END $$;

CREATE FUNCTION call_due(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  step constant int := 200;
  ids text[];
  times float8[];
  items json;
BEGIN
  SELECT array_agg(id) FILTER (WHERE at_ms <= (request -> 'nowMs')::float8), array_agg(at_ms) INTO ids, times
  FROM (
    SELECT soonest.* FROM unnest('{scheduled,retrying}'::text[]) wanted,
      LATERAL (SELECT id, at_ms, serial FROM shelved(wanted) ORDER BY at_ms, serial LIMIT step + 1) soonest
    ORDER BY at_ms, serial
  ) merged;
  items := entries(ids[:step]);
  RETURN json_build_object('items', items, 'nextAtMs', times[json_array_length(items) + 1]);
END $$;

-- Takes a step for the first of a few queues that is out of order, or has tenants whose time has come, and then for
-- whatever has expired. Gives the name to go on after, and whether to do so now.
CREATE FUNCTION call_sweep(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  few constant int := 20;
  names text[] := ARRAY(SELECT queue_names(request ->> 'after', few));
  name text;
  q queues;
  has_more boolean;
BEGIN
  PERFORM raise_inbox_floor();
  FOREACH name IN ARRAY names LOOP
    q := queue_named(name);
    CONTINUE WHEN is_in_order(q) AND NOT EXISTS (SELECT FROM soonest_openings(q, 1) WHERE at_ms <= now_ms());
    q := reopen(rerank(q));
    PERFORM save_queue(q);
    IF is_spent() OR NOT is_in_order(q) THEN RETURN json_build_object('after', request -> 'after', 'hasMore', true); END IF;
  END LOOP;
  has_more := forget_kept() OR forget_cells(most_jobs()) OR forget_spendings() OR forget_receipts() OR forget_marks()
    OR forget_history(request -> 'spans');
  RETURN json_build_object('after', coalesce(names[few], ''), 'hasMore', has_more);
END $$;

CREATE FUNCTION call_workers(request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT to_json(ARRAY(SELECT info FROM workers WHERE id > '' AND info IS NOT NULL AND lease_until_ms > now_ms()))
$$;

CREATE FUNCTION call_command(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  UPDATE workers SET command = request ->> 'command' WHERE id = request ->> 'worker' AND command IS DISTINCT FROM 'stop';
  RETURN 'null';
END $$;
