-- What a tenant's handle asks. The twin of store/sqlite/tenant-calls.ts.

CREATE FUNCTION call_tenant_state(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  t tenants := tenant_of(queue_named(request ->> 'queue'), request ->> 'tenant');
BEGIN
  RETURN json_build_object(
    'nowMs', now_ms(), 'settings', t.settings, 'pausedUntilMs', t.paused_until_ms, 'heldUntilMs', t.held_until_ms
  );
END $$;

CREATE FUNCTION call_tenant_counts(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
  t tenants := tenant_of(q, request ->> 'tenant');
BEGIN
  RETURN json_build_object(
    'waiting', (SELECT count(*) FROM first_of(t.tenant, int8send(ranks_of(q)), past(int8send(list_of(q))), NULL)),
    'running', running_of(t)
  );
END $$;

-- A page of its jobs after a place, with their places in hex.
CREATE FUNCTION call_tenant_jobs(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
  low bytea := coalesce(past(decode(request ->> 'after', 'hex')), int8send(ranks_of(q)));
BEGIN
  RETURN (
    SELECT json_build_object('entries', entries(array_agg(id)), 'places', array_agg(encode(place, 'hex')))
    FROM first_of(request ->> 'tenant', greatest(low, int8send(ranks_of(q))), past(int8send(list_of(q))), (request -> 'most')::int)
  );
END $$;

-- Takes a `change` of its settings, or a pause of `forMs`, which is 0 to resume.
CREATE FUNCTION call_change_tenant(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  q queues := queue_named(request ->> 'queue');
  t tenants := tenant_of(q, request ->> 'tenant');
  for_ms float8 := request ->> 'forMs';
BEGIN
  t.settings := jsonb_strip_nulls(t.settings || coalesce(request -> 'change', '{}'));
  t.paused_until_ms := coalesce(now_ms() + for_ms, t.paused_until_ms);
  IF for_ms = 0 THEN t.held_until_ms := 0; END IF;
  PERFORM save_queue(change_tenant(q, t));
  RETURN 'null';
END $$;
