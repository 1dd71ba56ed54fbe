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

-- Most jobs just go, and those go together. `gone` has their keys and tokens. Gives null, or for each why it is refused.
CREATE FUNCTION settle_gone(gone jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  part record;
  settled text[] := '{}';
BEGIN
  FOR part IN
    WITH ended AS (
      DELETE FROM jobs USING unnest(texts_in(gone -> 'keys'), texts_in(gone -> 'tokens')) AS lease(key, given)
      WHERE id = key AND token = given AND is_cancelled IS NULL
      RETURNING id, queue, tenant
    )
    SELECT queue, array_agg(id) AS ids, array_agg(tenant) AS owners FROM ended GROUP BY queue
  LOOP
    settled := settled || part.ids;
    PERFORM save_queue(free_slots(queue_named(part.queue), cardinality(part.ids), part.owners));
  END LOOP;
  PERFORM tell_watchers(settled, 'completed');
  IF cardinality(settled) = jsonb_array_length(gone -> 'keys') THEN RETURN NULL; END IF;
  RETURN to_json(ARRAY(
    SELECT CASE
      WHEN EXISTS (SELECT FROM jobs WHERE id = key AND token = given) THEN 'cancelled'
      WHEN key <> ALL (settled) THEN 'lost'
    END
    FROM unnest(texts_in(gone -> 'keys'), texts_in(gone -> 'tokens')) AS lease(key, given)
  ));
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
  lease_ms float8 := request -> 'leaseMs';
  gone json;
  refused text[] := '{}';
  settlement jsonb;
  known record;
  claimed record;
BEGIN
  IF request ? 'gone' THEN gone := settle_gone(request -> 'gone'); END IF;
  IF request ? 'settlements' THEN
    FOR settlement IN SELECT jsonb_array_elements(request -> 'settlements') LOOP
      refused := array_append(refused, settle(settlement, request -> 'deadSet'));
    END LOOP;
    PERFORM renew_budget();
  END IF;

  SELECT fence, lease_until_ms INTO known FROM workers WHERE id = taker.worker;
  -- A claim that was given up for lost may still arrive. The worker would never hear of its jobs.
  IF NOT request ? 'plan' OR taker.claim <= known.fence THEN RETURN json_build_object('gone', gone, 'refused', refused); END IF;

  claimed := claim(request -> 'plan', taker);
  -- A worker that was taken for dead must be listed again before it holds anything.
  IF claimed.has_leases AND coalesce(known.lease_until_ms, 0) < now_ms() + lease_ms / 2 THEN
    PERFORM renew_lease(taker.worker, lease_ms);
  END IF;
  RETURN json_build_object(
    'gone', gone, 'refused', refused, 'offers', claimed.offers, 'isDry', claimed.is_dry,
    'mustLookAgain', claimed.is_dry AND may_arrive_unheard()
  );
END $$;
