-- Gives ranked jobs their turns: the twin of scheduling/turns.ts and store/sqlite/turns.ts. A level has rows in `turns`
-- only while it holds a job with a tenant. Until then, the next turn is the last one plus a step.

CREATE FUNCTION turn_length() RETURNS float8 LANGUAGE sql IMMUTABLE AS $$ SELECT 720720::float8 $$;
CREATE FUNCTION held_again() RETURNS float8 LANGUAGE sql IMMUTABLE AS $$ SELECT 1e-6::float8 $$;

CREATE FUNCTION step_from(turn float8, weight float8) RETURNS float8 LANGUAGE sql IMMUTABLE AS $$
  SELECT greatest(turn_length() / weight, turn * 2::float8 ^ -48)
$$;

CREATE FUNCTION next_turn(tenants_last float8, served float8, weight float8, joins_mid_round boolean) RETURNS float8
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  step float8 := step_from(greatest(tenants_last, served), weight);
  turn float8 := greatest(tenants_last, served) + step;
BEGIN
  RETURN CASE WHEN joins_mid_round THEN turn - least(step / 2, greatest(1, turn * 2::float8 ^ -50)) ELSE turn END;
END $$;

-- A tenant's row, or with '' its level's.
CREATE FUNCTION turns_of(at_level bytea, owner text) RETURNS turns LANGUAGE plpgsql STABLE AS $$
DECLARE
  own turns;
BEGIN
  SELECT * INTO own FROM turns WHERE level = at_level AND tenant = owner ORDER BY version DESC LIMIT 1;
  RETURN CASE WHEN FOUND THEN own ELSE ROW(at_level, owner, NULL, 0, 0, 0)::turns END;
END $$;

CREATE FUNCTION save_turns(own turns) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF own.version IS NOT NULL THEN
    DELETE FROM turns WHERE level = own.level AND tenant = own.tenant AND version = own.version;
  END IF;
  IF own.job_count > 0 THEN
    INSERT INTO turns VALUES (own.level, own.tenant, nextval('serials'), own.last, own.served, own.job_count);
  END IF;
END $$;

CREATE FUNCTION first_turn_in(spans span_set) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT turn FROM first_in(spans, 1));
END $$;

CREATE FUNCTION last_job_in(spans span_set) RETURNS waiting LANGUAGE plpgsql STABLE AS $$
DECLARE
  whole span := range_merge(spans);
  job waiting;
BEGIN
  -- As a rule there is one span or none, and that is a much simpler search.
  IF spans <> span_set(whole) THEN
    SELECT * INTO job FROM last_in(spans, 1);
  ELSIF NOT isempty(whole) THEN
    SELECT * INTO job FROM waiting WHERE place >= lower(whole) AND place < upper(whole) ORDER BY place DESC LIMIT 1;
  END IF;
  RETURN job;
END $$;

-- The turn of the first job that arrived later, found by halving. Without tenants, turns rise with arrival.
CREATE FUNCTION turn_by_arrival(spans span_set, level bytea, wanted bigint) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
DECLARE
  probe waiting := last_job_in(spans);
  low float8 := first_turn_in(spans);
  high float8;
  middle float8;
BEGIN
  IF probe.id IS NULL OR probe.arrival < wanted THEN RETURN NULL; END IF;
  high := probe.turn;
  -- A job that is handed back belongs at the very front, as a rule.
  middle := low;
  WHILE low < high LOOP
    probe := last_job_in(cut(spans, NULL, past(level || float8send(middle))));
    IF probe.arrival > wanted THEN
      high := probe.turn;
    ELSE
      low := first_turn_in(cut(spans, past(level || float8send(probe.turn)), NULL));
    END IF;
    middle := CASE WHEN (low + high) / 2 < high THEN (low + high) / 2 ELSE low END;
  END LOOP;
  RETURN high;
END $$;

-- Gives the jobs with their turns and places. `side` is as in job/destination.ts, and only for 'back' are there several
-- jobs. One that has stood in the queue before comes with its turn and arrival from then.
CREATE FUNCTION join_level(q queues, score float8, entrants jobs[], arrivals bigint[], side text) RETURNS jobs[]
LANGUAGE plpgsql AS $$
DECLARE
  spans span_set := spans_under(q, score_at(ranks_of(q), score));
  last_job waiting := last_job_in(spans);
  level bytea := coalesce(level_of(last_job.place), level_at(ranks_of(q), score, q.arrivals));
  shared turns := CASE WHEN q.has_turns THEN turns_of(level, '') ELSE ROW(level, '', NULL, 0, 0, 0)::turns END;
  -- The rows of the tenants met so far.
  owners text[] := '{}';
  owns turns[] := '{}';
  own turns;
  slot int;
  first_turn float8;
  first_given float8;
  -- The last turn that a level with no tenants uses, which is past its last job's if that has a cost.
  last_turn float8 := coalesce(last_job.turn + (last_job.cost - 1) * turn_length(), 0);
  job jobs;
  returns boolean;
BEGIN
  FOR n IN 1 .. cardinality(entrants) LOOP
    job := entrants[n];
    returns := side <> 'back' AND job.arrival IS NOT NULL;

    IF job.tenant IS NULL AND shared.job_count = 0 THEN
      job.turn := CASE WHEN returns THEN turn_by_arrival(spans, level, job.arrival) END;
      IF job.turn IS NULL THEN
        job.turn := last_turn + turn_length();
        last_turn := job.turn + (job.cost - 1) * turn_length();
        first_given := coalesce(first_given, job.turn);
      END IF;
    ELSE
      first_turn := coalesce(first_turn, first_turn_in(spans), first_given, 'Infinity');
      IF shared.job_count = 0 THEN
        -- The turn of the job in front has come, so whatever their weights, only one that is put back gets ahead of it.
        shared.served := coalesce(nullif(first_turn, 'Infinity'), 0);
        IF side = 'front' THEN shared.served := greatest(0, shared.served - turn_length()); END IF;
        shared.last := last_turn;
      END IF;
      IF job.tenant IS NULL THEN
        own := shared;
      ELSE
        slot := coalesce(array_position(owners, job.tenant), cardinality(owners) + 1);
        own := coalesce(owns[slot], turns_of(level, job.tenant));
        own.job_count := own.job_count + 1;
        shared.job_count := shared.job_count + 1;
      END IF;

      IF side = 'front' AND returns AND is_held_again(q, job.tenant, job.turn) THEN
        own.served := greatest(own.served, shared.served + job.cost * step_from(shared.served, job.weight));
        job.turn := held_again();
      ELSIF side = 'front' AND returns THEN
        job.turn := CASE WHEN is_lined(q) THEN 0 ELSE least(job.turn, shared.served, first_turn) END;
      ELSE
        job.turn := next_turn(own.last, shared.served, job.weight, own.last < shared.served AND first_turn <= shared.served);
        own.last := job.turn + (job.cost - 1) * step_from(job.turn, job.weight);
        -- A re-scored job that takes its tenant's next turn arrives anew, so that turns still rise with arrival.
        returns := false;
      END IF;

      IF job.tenant IS NULL THEN
        shared := own;
      ELSE
        owners[slot] := job.tenant;
        owns[slot] := own;
      END IF;
    END IF;

    IF NOT returns THEN job.arrival := arrivals[n]; END IF;
    job.place := place_at(level, job.turn, job.arrival);
    entrants[n] := job;
  END LOOP;

  IF shared.job_count > 0 THEN
    FOREACH own IN ARRAY owns || shared LOOP PERFORM save_turns(own); END LOOP;
  END IF;
  RETURN entrants;
END $$;

-- A tenant on hold has no head, so its floor may move.
CREATE FUNCTION is_held_again(q queues, tenant text, turn float8) RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT tenant IS NOT NULL AND turn <= held_again() AND is_lined(q) AND (tenant_of(q, tenant)).held_until_ms > now_ms()
$$;

-- The turn at which a tenant's next job starts, in a queue that has lines.
CREATE FUNCTION effective_turn(q queues, place bytea, tenant text, turn float8) RETURNS float8 LANGUAGE sql STABLE AS $$
  SELECT CASE
    WHEN turn = 0 OR tenant IS NULL OR NOT q.has_turns THEN turn
    ELSE greatest(turn, (turns_of(level_of(place), tenant)).served)
  END
$$;

-- A level's turn has come this far, and some of its tenants' jobs have left it. Gives the turn being served, or null if
-- it had no tenants.
CREATE FUNCTION reach_turn(level bytea, turn float8, departed int DEFAULT 0) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
  shared turns := turns_of(level, '');
BEGIN
  IF shared.job_count = 0 THEN RETURN NULL; END IF;
  IF departed = 0 AND turn <= shared.served THEN RETURN shared.served; END IF;
  shared.served := greatest(shared.served, turn);
  shared.job_count := shared.job_count - departed;
  PERFORM save_turns(shared);
  RETURN shared.served;
END $$;

-- Some of a tenant's jobs have left a level, the last with this turn. Its next doesn't start before `not_before`. Gives
-- the steps that it still owed, if it has no job left.
CREATE FUNCTION leave_turns(level bytea, tenant text, departed int, turn float8, not_before float8 DEFAULT NULL)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
  own turns := turns_of(level, tenant);
BEGIN
  own.job_count := own.job_count - departed;
  own.served := coalesce(not_before, own.served);
  PERFORM save_turns(own);
  RETURN CASE WHEN own.job_count = 0 AND turn > 0 THEN own.last - turn ELSE 0 END;
END $$;

-- A job that leaves from the front uses its turn even though it doesn't run, or a newcomer would get all such turns.
CREATE FUNCTION give_up_turn(q queues, job jobs) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  level bytea := level_of(job.place);
  was_first boolean := job.turn <= coalesce(first_turn_in(spans_under(q, level)), job.turn);
BEGIN
  PERFORM reach_turn(level, CASE WHEN was_first THEN job.turn ELSE 0 END, (job.tenant IS NOT NULL)::int);
  IF job.tenant IS NOT NULL THEN PERFORM leave_turns(level, job.tenant, 1, job.turn); END IF;
END $$;

-- Follows a claim's last start. A tenant that has no job left owes nothing for its cost, so those steps pass for all, up
-- to the turn of the next job. Otherwise each in a stream of newcomers would count as cost 1 against those who wait.
CREATE FUNCTION pass_forgiven(level bytea, forgiven float8, next_turn float8) RETURNS float8 LANGUAGE sql AS $$
  SELECT reach_turn(level, least((turns_of(level, '')).served + forgiven, next_turn))
$$;
