-- The hot path: settles what finished, then claims for the free slots. The twin of store/sqlite/settle.ts.

-- For jobs that have stopped running, and have lost their rows. `owners` has the tenant of each that has one.
CREATE FUNCTION free_slots(INOUT q queues, freed bigint, owners text[]) LANGUAGE plpgsql AS $$
DECLARE
  owner record;
BEGIN
  q.running := q.running - freed;
  IF q.settings ?| '{concurrency,tenantConcurrency}' THEN q := wake(q); END IF;
  IF NOT q.settings ? 'tenantConcurrency' AND q.capped_tenants = 0 THEN RETURN; END IF;
  FOR owner IN SELECT tenant, count(*) AS ended FROM unnest(owners) tenant WHERE tenant IS NOT NULL GROUP BY tenant LOOP
    IF NOT has_room(q, tenant_of(q, owner.tenant), owner.ended) THEN q := review(q, owner.tenant); END IF;
  END LOOP;
END $$;

-- Most jobs just complete, and those are settled together, with the ones that are `kept`. `refused` is null, or says for
-- each why it is. If they are all of one queue, that is left `unsaved`, since the claim is likely to change it again.
CREATE FUNCTION settle_gone(keys text[], tokens text[], kept jsonb, OUT refused text[], OUT unsaved queues) LANGUAGE plpgsql AS $$
DECLARE
  ids text[];
  -- One job may come under two leases, of which only the later stands.
  leases text[];
  names text[];
  owners text[];
  part record;
BEGIN
  WITH ended AS (
    DELETE FROM jobs WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM jobs WHERE id = key AND token = given AND is_cancelled IS NULL)
      FROM unnest(keys, tokens) AS lease(key, given)
    ))
    RETURNING id, token, queue, tenant
  )
  SELECT array_agg(id), array_agg(id || token), array_agg(queue), array_agg(tenant) INTO ids, leases, names, owners FROM ended;

  IF kept IS NOT NULL THEN
    INSERT INTO jobs (id, state, queue, at_ms, kept_until_ms, serial, result, payload)
    SELECT id, 'completed', queue, now_ms(), now_ms() + "forMs", nextval('serials'), result, payload
    FROM jsonb_to_recordset(kept) AS job(id text, token text, queue text, "forMs" float8, result text, payload text)
    WHERE id || token = ANY (leases);
  END IF;
  IF names[1] = ALL (names) THEN
    unsaved := free_slots(queue_named(names[1]), cardinality(ids), owners);
  ELSE
    FOR part IN SELECT name, array_agg(owner) AS owners FROM unnest(names, owners) AS job(name, owner) GROUP BY name LOOP
      PERFORM save_queue(free_slots(queue_named(part.name), cardinality(part.owners), part.owners));
    END LOOP;
  END IF;
  IF is_any_watched() THEN PERFORM tell_watchers(ids, 'completed'); END IF;
  IF cardinality(ids) = cardinality(keys) THEN RETURN; END IF;
  refused := ARRAY(
    SELECT CASE
      WHEN EXISTS (SELECT FROM jobs WHERE id = key AND token = given) THEN 'cancelled'
      WHEN key || given <> ALL (coalesce(leases, '{}')) THEN 'lost'
    END
    FROM unnest(keys, tokens) AS lease(key, given)
  );
END $$;

-- Gives back what the claim of a job that never started took from each rate and budget.
CREATE FUNCTION refund(INOUT q queues, job jobs) LANGUAGE plpgsql AS $$
DECLARE
  t tenants;
BEGIN
  PERFORM refund_to(queue_window(q, 'rate'), job.at_ms, 1), refund_to(queue_window(q, 'budget'), job.at_ms, job.spend);
  IF q.settings ?| '{rate,budget}' THEN q := wake(q); END IF;
  IF job.tenant IS NULL OR NOT q.limits_tenants THEN RETURN; END IF;
  t := tenant_of(q, job.tenant);
  PERFORM refund_to(tenant_window(q, t, 'rate'), job.at_ms, 1), refund_to(tenant_window(q, t, 'budget'), job.at_ms, job.spend);
  q := wake(review(q, job.tenant));
END $$;

-- Gives the reason if it is refused.
CREATE FUNCTION settle(settlement jsonb, dead_set jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  destination jsonb := settlement -> 'destination';
  hold jsonb := settlement -> 'hold';
  flags record;
  q queues;
  origin jobs;
BEGIN
  IF destination ? 'effects' AND is_spent() THEN RETURN 'later'; END IF;
  SELECT queue, is_cancelled, is_final INTO flags FROM jobs WHERE id = settlement ->> 'key' AND token = settlement ->> 'token';
  IF NOT FOUND THEN RETURN 'lost'; END IF;
  IF flags.is_cancelled AND NOT settlement ? 'cancelled' THEN RETURN 'cancelled'; END IF;
  q := queue_named(flags.queue);
  IF hold ? 'tenant' AND NOT is_dynamic(q) THEN RETURN 'plain'; END IF;

  IF hold IS NOT NULL THEN q := apply_hold(q, hold ->> 'tenant', (hold -> 'untilMs')::float8); END IF;
  IF flags.is_final AND destination ->> 'to' NOT IN ('gone', 'kept', 'dead') THEN
    PERFORM save_queue(q);
    RETURN 'cancelled';
  END IF;
  origin := remove_job(settlement ->> 'key');
  q := free_slots(q, 1, ARRAY[origin.tenant]);
  IF settlement ? 'unstarted' THEN q := refund(q, origin); END IF;
  PERFORM save_queue(q);
  PERFORM deliver(destination, origin, dead_set);
  RETURN NULL;
END $$;

CREATE FUNCTION call_exchange(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  taker claimant := ROW(request ->> 'worker', request ->> 'token', request -> 'claim');
  settlements jsonb := request -> 'settlements';
  settled record;
  gone text[];
  refused text[];
  unsaved queues;
  known record;
  claimed record;
BEGIN
  IF settlements IS NOT NULL THEN
    FOR n IN 1 .. jsonb_array_length(settlements) LOOP
      refused[n] := settle(settlements -> (n - 1), request -> 'deadSet');
    END LOOP;
    PERFORM renew_budget();
  END IF;
  IF request ? 'gone' THEN
    settled := settle_gone(texts_in(request -> 'gone' -> 'keys'), texts_in(request -> 'gone' -> 'tokens'), request -> 'gone' -> 'kept');
    gone := settled.refused;
    unsaved := settled.unsaved;
  END IF;

  SELECT fence, lease_until_ms INTO known FROM workers WHERE id = taker.worker;
  -- A claim that was given up for lost may still arrive. The worker would never hear of its jobs.
  IF NOT request ? 'plan' OR taker.claim <= known.fence THEN
    IF unsaved.name IS NOT NULL THEN PERFORM save_queue(unsaved); END IF;
    RETURN json_build_object('gone', gone, 'refused', refused);
  END IF;

  claimed := claim(request -> 'plan', taker, unsaved);
  -- A worker that was taken for dead must be listed again before it holds anything.
  IF claimed.takes IS NOT NULL AND coalesce(known.lease_until_ms, 0) < now_ms() + (request -> 'leaseMs')::float8 / 2 THEN
    PERFORM call_renew(request);
  END IF;
  RETURN json_build_object(
    'gone', gone, 'refused', refused, 'offers', claimed.offers, 'takes', claimed.takes,
    'mustLookAgain', claimed.is_dry AND may_arrive_unheard()
  );
END $$;
