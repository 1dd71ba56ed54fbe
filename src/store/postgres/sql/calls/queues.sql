-- What a queue's handle asks. The twin of store/sqlite/queues.ts.

CREATE FUNCTION call_queue_names(request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT to_json(ARRAY(SELECT queue_names(request ->> 'after', most_jobs())))
$$;

CREATE FUNCTION state_of(q queues) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  head waiting;
  line lines;
BEGIN
  SELECT * INTO head FROM first_in(q.job_spans, 1);
  PERFORM spend(head.bytes);
  -- Where tenants can be held back, the first job that is ranked may not be the next to start.
  IF is_lined(q) THEN
    SELECT * INTO line FROM heads_in(q.head_spans, 1);
    head.spend := coalesce((SELECT spend FROM waiting WHERE place = line.place), 1);
  END IF;
  RETURN json_build_object(
    'name', q.name,
    'settings', q.settings,
    'pausedUntilMs', q.paused_until_ms,
    'heldUntilMs', q.held_until_ms,
    'waiting', q.ranked + q.listed,
    'running', q.running,
    'head', (SELECT payload FROM jobs WHERE ctid = head.address),
    'holdsAllTenants',
      head.id IS NOT NULL AND is_lined(q) AND q.limits_tenants AND q.listed = 0 AND line.head IS NULL AND next_opening(q) > now_ms(),
    'rateFreeInMs', nullif(opens_at(queue_window(q, 'rate'), 1), 0) - now_ms(),
    'budgetFreeInMs', CASE WHEN head.id IS NOT NULL THEN nullif(opens_at(queue_window(q, 'budget'), head.spend), 0) - now_ms() END
  );
END $$;

-- Of the first few of the queues.
CREATE FUNCTION call_queue_states(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  name text;
  states json[] := '{}';
BEGIN
  FOREACH name IN ARRAY texts_in(request -> 'queues') LOOP
    states := states || state_of(queue_named(name));
    EXIT WHEN is_spent();
  END LOOP;
  RETURN json_build_object('nowMs', now_ms(), 'states', states);
END $$;

-- A null in the change removes a setting. Says whether the tenants that are held back need another look.
CREATE FUNCTION call_configure(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
  before jsonb := q.settings;
  after jsonb := '{"dynamic": false}'::jsonb || jsonb_strip_nulls(before || (request -> 'change'));
  has_new_aging boolean := after -> 'agingPerMinute' IS DISTINCT FROM before -> 'agingPerMinute';
  has_new_cap boolean := after -> 'tenantConcurrency' IS DISTINCT FROM before -> 'tenantConcurrency';
  has_new_windows boolean := EXISTS (
    SELECT FROM unnest('{tenantRate,tenantBudget}'::text[]) kind WHERE (after -> kind) - 'per' IS DISTINCT FROM (before -> kind) - 'per'
  );
BEGIN
  q.is_stale := q.is_stale OR has_new_aging OR has_new_cap OR (is_dynamic(q) AND NOT (after -> 'dynamic')::boolean);
  q.settings := after;
  IF has_new_aging THEN q.aging_epoch_ms := now_ms(); END IF;
  IF has_new_windows OR has_new_cap THEN
    q := limit_tenants(q, after ?| '{tenantRate,tenantBudget}' OR EXISTS (SELECT FROM tenants WHERE queue = q.name));
  END IF;
  PERFORM save_queue(wake(q));
  RETURN to_json(has_new_windows);
END $$;

-- Forgets a step of the logs of a queue's limits that have been removed. True once none is left.
CREATE FUNCTION call_forget_windows(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
  removed text[] := ARRAY(SELECT kind FROM unnest('{rate,budget}'::text[]) kind WHERE NOT q.settings ? kind);
  doomed tid[] := ARRAY(SELECT ctid FROM spendings WHERE queue = q.name AND tenant = '' AND kind = ANY (removed) LIMIT most_jobs());
BEGIN
  DELETE FROM spendings WHERE ctid = ANY (doomed);
  RETURN to_json(cardinality(doomed) < most_jobs());
END $$;

-- True once the queue is in order.
CREATE FUNCTION call_rerank(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
BEGIN
  IF is_in_order(q) THEN RETURN 'true'; END IF;
  q := wake(rerank(q));
  PERFORM save_queue(q);
  RETURN to_json(is_in_order(q));
END $$;

-- A step through the tenants that are held back, after their limits have changed. Gives the one to go on after.
CREATE FUNCTION call_review(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  step constant int := most_bytes() / chore_bytes();
  q queues := queue_named(request ->> 'queue');
  owners text[] := ARRAY(SELECT tenant FROM openings WHERE queue = q.name AND tenant > request ->> 'after' ORDER BY tenant LIMIT step);
  owner text;
BEGIN
  FOREACH owner IN ARRAY owners LOOP q := review(q, owner); END LOOP;
  PERFORM save_queue(q);
  RETURN coalesce(to_json(owners[step]), 'null');
END $$;

-- 0 resumes, and ends a hold too. A queue remembers when it last opened, for the sake of estimates.
CREATE FUNCTION call_pause(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
  for_ms float8 := request ->> 'forMs';
BEGIN
  IF for_ms > 0 OR greatest(q.paused_until_ms, q.held_until_ms) > now_ms() THEN
    q.paused_until_ms := now_ms() + for_ms;
    IF for_ms = 0 THEN q.held_until_ms := 0; END IF;
  END IF;
  PERFORM save_queue(wake(q));
  RETURN 'null';
END $$;

CREATE FUNCTION call_activity(request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT to_json(ARRAY(
    SELECT json_build_object(
      'fromMs', from_ms, 'toMs', to_ms, 'started', started, 'finished', finished, 'failed', failed, 'waitedMs', waited_ms
    )
    FROM activity
    WHERE queue = request ->> 'queue' AND bucket > (now_ms() / (request -> 'bucketMs')::int)::numeric - (request -> 'buckets')::int
    ORDER BY bucket
  ))
$$;
