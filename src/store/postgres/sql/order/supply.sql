-- What one claim takes from one queue. The twin of store/sqlite/claim.ts, front.ts and lineup.ts.

CREATE TYPE claimant AS (worker text, token text, claim bigint);

-- `most` and `ending` are the `count` and `end` of a supply in scheduling/walk.ts. `leases` has the id and payload
-- of each job that was taken since the walk last collected them.
CREATE TYPE supply AS (q queues, most int, ending text, retry_at_ms float8, taken int, leases json[], was_changed boolean);

CREATE FUNCTION supply_of(q queues, was_changed boolean) RETURNS supply LANGUAGE plpgsql AS $$
DECLARE
  s supply := ROW(q, 0, 'held', 'Infinity', 0, NULL, was_changed);
  rate sliding_window;
BEGIN
  IF q.paused_until_ms = 'Infinity' THEN RETURN s; END IF;
  IF NOT is_in_order(q) THEN
    q := rerank(q);
    s.q := q;
    s.was_changed := true;
    -- It gives nothing until it is in order, and the others go on meanwhile.
    IF NOT is_in_order(q) THEN s.retry_at_ms := 0; RETURN s; END IF;
  END IF;
  IF q.ranked + q.listed = 0 THEN s.ending := 'empty'; RETURN s; END IF;
  IF greatest(q.paused_until_ms, q.held_until_ms) > now_ms() THEN
    s.retry_at_ms := greatest(q.paused_until_ms, q.held_until_ms);
    RETURN s;
  END IF;
  -- Any of the tenants whose time has come may have the best job.
  IF is_lined(q) AND next_opening(q) <= now_ms() THEN
    q := reopen(q);
    s.q := q;
    s.was_changed := true;
    IF next_opening(q) <= now_ms() THEN s.retry_at_ms := 0; RETURN s; END IF;
  END IF;

  s.most := greatest(0, least(q.ranked + q.listed, (q.settings -> 'concurrency')::bigint - q.running));
  IF s.most > 0 AND q.settings ? 'rate' THEN
    rate := queue_window(q, 'rate');
    s.most := greatest(0, least(s.most, rate.max - used_in(rate)));
    IF s.most = 0 THEN s.retry_at_ms := opens_at(rate, 1); END IF;
  END IF;
  IF s.most = q.ranked + q.listed THEN s.ending := 'empty'; END IF;
  RETURN s;
END $$;

-- Whether the queue is sure to give all that it says. Its jobs can then be counted first, and taken together.
CREATE FUNCTION is_certain(q queues, slots int) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT NOT is_lined(q) AND NOT q.settings ? 'budget' AND q.largest_bytes::bigint * slots <= most_bytes() / 8
$$;

-- Leases the first jobs in some spans. `passed` is the place of the last.
CREATE FUNCTION lease(INOUT s supply, spans span_set, wanted int, taker claimant, OUT ids text[], OUT passed bytea)
LANGUAGE plpgsql AS $$
DECLARE
  q queues := s.q;
  is_listed boolean := NOT is_dynamic(q);
  started_ms float8 := now_ms();
  leases json[];
  places bytea[];
BEGIN
  WITH leased AS (
    UPDATE jobs j
    SET state = 'running', at_ms = started_ms, worker = taker.worker, token = taker.token, claim = taker.claim,
      -- Should its queue be marked meanwhile, a listed job comes back ahead of all that were ranked after it left.
      arrival = CASE WHEN is_listed THEN q.arrivals + w.n ELSE j.arrival END
    FROM unnest(ARRAY(SELECT address FROM first_in(spans, wanted))) WITH ORDINALITY w(address, n)
    WHERE j.ctid = w.address
    RETURNING j.id, j.place, j.payload
  )
  SELECT array_agg(id), array_agg(place), array_agg(to_json(ARRAY[id, payload])) INTO ids, places, leases FROM leased;
  IF ids IS NULL THEN RETURN; END IF;
  IF is_any_watched() THEN PERFORM tell_watchers(ids); END IF;

  passed := places[cardinality(ids)];
  q.running := q.running + cardinality(ids);
  IF is_listed THEN
    q.listed := q.listed - cardinality(ids);
    q.arrivals := q.arrivals + cardinality(ids);
  ELSE
    q.ranked := q.ranked - cardinality(ids);
  END IF;
  s := ROW(q, s.most, s.ending, s.retry_at_ms, s.taken + cardinality(ids), leases, true);
END $$;

-- For jobs that have been taken from the front of a queue with no lines. `passed` is the place of the last.
CREATE FUNCTION use_turns(q queues, ids text[], passed bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  part record;
  owed float8;
  forgiven float8;
BEGIN
  FOR part IN
    SELECT level_of(place) AS level, tenant, grouping(tenant) = 1 AS is_whole, count(tenant)::int AS departed,
      max(turn) AS turn, bool_or(place = passed) AS has_last
    FROM jobs WHERE id = ANY (ids)
    GROUP BY level_of(place), ROLLUP (tenant)
  LOOP
    IF part.is_whole THEN
      PERFORM reach_turn(part.level, part.turn, part.departed);
    ELSIF part.tenant IS NOT NULL THEN
      owed := leave_turns(part.level, part.tenant, part.departed, part.turn);
      IF part.has_last THEN forgiven := owed; END IF;
    END IF;
  END LOOP;
  IF forgiven > 0 THEN PERFORM pass_forgiven(level_of(passed), forgiven, first_turn_in(spans_under(q, level_of(passed)))); END IF;
END $$;

-- Takes the next jobs of a queue that has no lines, whatever they cost.
CREATE FUNCTION take_front(INOUT s supply, wanted int, taker claimant) LANGUAGE plpgsql AS $$
DECLARE
  taken record := lease(s, (s.q).job_spans, wanted, taker);
BEGIN
  s := taken.s;
  IF taken.ids IS NULL THEN RETURN; END IF;
  s.q.job_spans := cut((s.q).job_spans, past(taken.passed), NULL);
  IF (s.q).has_turns THEN PERFORM use_turns(s.q, taken.ids, taken.passed); END IF;
END $$;

-- The same, as far as the queue's budget and the call's allow.
CREATE FUNCTION pull_front(INOUT s supply, wanted int, taker claimant) LANGUAGE plpgsql AS $$
DECLARE
  budget sliding_window := queue_window(s.q, 'budget');
  room bigint := CASE WHEN budget.max IS NOT NULL THEN budget.max - used_in(budget) END;
  job waiting;
  fitting int := 0;
  spent bigint := 0;
  fits_ms float8 := 0;
BEGIN
  FOR job IN SELECT * FROM first_in((s.q).job_spans, wanted) LOOP
    EXIT WHEN is_spent();
    IF job.spend > room - spent THEN
      PERFORM spend_from(budget, spent);
      room := room - spent;
      spent := 0;
      fits_ms := affordable_at(job, opens_at(budget, job.spend), 0);
      EXIT WHEN fits_ms > 0;
    END IF;
    fitting := fitting + 1;
    spent := spent + job.spend;
    PERFORM spend(job.bytes);
  END LOOP;
  PERFORM spend_from(budget, spent);
  IF fitting > 0 THEN s := take_front(s, fitting, taker); END IF;
  IF fits_ms = 0 THEN RETURN; END IF;
  s.retry_at_ms := fits_ms;
  -- Its turn has come, so jobs that arrive now go behind it.
  IF (s.q).has_turns THEN PERFORM reach_turn(level_of(job.place), job.turn); END IF;
END $$;

-- In a queue that has lines, a job starts at its effective turn. If the turn that it was given had passed, as it has after
-- its tenant was held back, the tenant's next job waits as long as this one's cost says all the same. Gives the steps
-- that its tenant is forgiven.
CREATE FUNCTION start_turn(q queues, job waiting) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
  served float8;
BEGIN
  IF NOT q.has_turns THEN RETURN 0; END IF;
  served := reach_turn(level_of(job.place), effective_turn(q, job.place, job.tenant, job.turn), (job.tenant IS NOT NULL)::int);
  IF job.tenant IS NULL THEN RETURN 0; END IF;
  RETURN leave_turns(
    level_of(job.place), job.tenant, 1, job.turn,
    CASE WHEN job.turn > 0 AND job.turn < served THEN served + job.cost * step_from(served, job.weight) END
  );
END $$;

-- Takes from the heads of a queue that has lines.
CREATE FUNCTION pull_heads(INOUT s supply, wanted int, taker claimant) LANGUAGE plpgsql AS $$
DECLARE
  goal int := s.taken + wanted;
  budget sliding_window := queue_window(s.q, 'budget');
  line lines;
  job waiting;
  t tenants;
  opens_ms float8;
  taken record;
  level bytea;
  forgiven float8;
  leases json[];
BEGIN
  WHILE s.taken < goal AND NOT is_spent() LOOP
    SELECT * INTO line FROM heads_in((s.q).head_spans, 1);
    IF NOT FOUND THEN s.retry_at_ms := next_opening(s.q); EXIT; END IF;
    s.q.head_spans := cut((s.q).head_spans, line.head, NULL);
    SELECT * INTO job FROM waiting WHERE place = line.place;
    t := CASE WHEN tenant_in(line) IS NOT NULL THEN tenant_of(s.q, line.owner) END;
    IF job.id IS NULL THEN
      -- Someone has deleted it by hand.
      s.q := advance_line(s.q, line, t);
      s.was_changed := true;
      CONTINUE;
    END IF;

    IF t.tenant IS NOT NULL THEN
      opens_ms := tenant_opens_at(s.q, t, job.spend);
      IF opens_ms > 0 THEN opens_ms := affordable_at(job, opens_ms, tenant_opens_at(s.q, t, 0)); END IF;
      IF opens_ms > 0 OR NOT has_room(s.q, t) THEN
        PERFORM list_opening(s.q, t.tenant, opens_ms), save_line(s.q, line, false), spend(chore_bytes());
        CONTINUE;
      END IF;
    END IF;
    opens_ms := CASE WHEN budget.max IS NULL THEN 0 ELSE affordable_at(job, opens_at(budget, job.spend), 0) END;
    IF opens_ms > 0 THEN
      PERFORM reach_turn(level_of(job.place), effective_turn(s.q, job.place, job.tenant, job.turn));
      s.retry_at_ms := least(opens_ms, next_opening(s.q));
      EXIT;
    END IF;

    taken := lease(s, span_set(span(job.place, past(job.place))), 1, taker);
    s := taken.s;
    leases := array_append(leases, s.leases[1]);
    s.leases := NULL;
    level := level_of(job.place);
    forgiven := start_turn(s.q, job);
    PERFORM spend(job.bytes), spend_from(budget, job.spend);
    IF t.tenant IS NOT NULL THEN
      PERFORM spend_from(tenant_window(s.q, t, 'rate'), 1), spend_from(tenant_window(s.q, t, 'budget'), job.spend);
    END IF;
    s.q := advance_line(s.q, line, t);
  END LOOP;

  s.leases := leases;
  IF level IS NOT NULL THEN s.q := trim_spans(s.q); END IF;
  IF forgiven > 0 THEN
    SELECT * INTO line FROM heads_in(cut((s.q).head_spans, level, past(level)), 1);
    PERFORM pass_forgiven(level, forgiven, effective_turn(s.q, line.place, tenant_in(line), line.turn));
  END IF;
END $$;

-- For a queue that learns only by taking its jobs how many it can give.
CREATE FUNCTION pull(INOUT s supply, wanted int, taker claimant) LANGUAGE plpgsql AS $$
DECLARE
  goal int := s.taken + wanted;
BEGIN
  s := CASE WHEN is_lined(s.q) THEN pull_heads(s, wanted, taker) ELSE pull_front(s, wanted, taker) END;
  IF s.taken < goal THEN s.ending := CASE WHEN is_spent() THEN 'unready' ELSE 'held' END; END IF;
END $$;
