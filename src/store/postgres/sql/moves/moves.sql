-- Every job enters the store, and every state, through this file. It carries out job/destination.ts and job/effect.ts.
-- The twin of store/sqlite/moves.ts. A move deletes the job's row and makes another, which is what an update costs.

-- The client names its fields after the columns, and leaves out those that have these values.
CREATE FUNCTION job_defaults() RETURNS jobs LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN jsonb_populate_record(NULL::jobs, '{"state": "waiting", "priority": 0, "weight": 1, "cost": 1, "spend": 1}');
END $$;

CREATE FUNCTION job_from(fields jsonb) RETURNS jobs LANGUAGE sql STABLE AS $$
  SELECT jsonb_populate_record(job_defaults(), fields)
$$;

CREATE FUNCTION remove_job(wanted text) RETURNS jobs LANGUAGE plpgsql AS $$
DECLARE
  job jobs;
BEGIN
  DELETE FROM jobs WHERE id = wanted RETURNING * INTO job;
  RETURN job;
END $$;

CREATE FUNCTION total_of(wanted text) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT total FROM totals WHERE state = wanted ORDER BY version DESC LIMIT 1
$$;

-- A state that has no total is passed over.
CREATE FUNCTION count_jobs(changed text, change bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE totals SET total = total + change, version = version + 1
  WHERE ctid = (SELECT ctid FROM totals WHERE state = changed ORDER BY version DESC LIMIT 1);
END $$;

-- Gives a job a row outside the queues. The caller counts it.
CREATE FUNCTION shelve(job jobs, state text, at_ms float8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  job.state := state;
  job.at_ms := at_ms;
  job.serial := nextval('serials');
  INSERT INTO jobs SELECT job.*;
END $$;

-- The jobs of a state that has times, through its index.
CREATE FUNCTION shelved(wanted text) RETURNS SETOF jobs LANGUAGE sql STABLE AS $$
  SELECT * FROM jobs WHERE state = wanted AND state NOT IN ('waiting', 'running', 'blocked')
$$;

-- Removes a step of the oldest dead jobs: those up to `before_ms`, and at least `surplus`.
CREATE FUNCTION trim_dead(before_ms float8, surplus bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  oldest record;
  doomed text[] := '{}';
BEGIN
  FOR oldest IN SELECT id, at_ms, octet_length(payload) AS bytes FROM shelved('dead') ORDER BY at_ms, serial LIMIT most_jobs() LOOP
    EXIT WHEN oldest.at_ms > before_ms AND cardinality(doomed) >= surplus;
    doomed := doomed || oldest.id;
    PERFORM spend(oldest.bytes);
    EXIT WHEN is_spent();
  END LOOP;
  IF doomed = '{}' THEN RETURN; END IF;
  DELETE FROM jobs WHERE id = ANY (doomed);
  PERFORM count_jobs('dead', -cardinality(doomed));
END $$;

-- Removes a step of the kept jobs whose time is up. Says whether there may be more.
CREATE FUNCTION forget_kept() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM jobs WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM (
      SELECT ctid, sum(octet_length(payload)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
      FROM (SELECT ctid, payload FROM jobs WHERE kept_until_ms <= now_ms() ORDER BY kept_until_ms LIMIT most_jobs()) lapsed
    ) sized
    WHERE coalesce(bytes_before, 0) < most_bytes()
  ));
  RETURN FOUND AND EXISTS (SELECT FROM jobs WHERE kept_until_ms <= now_ms());
END $$;

-- For jobs that have their due times.
CREATE FUNCTION put_off(later jobs[], state text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  job jobs;
  soonest_ms float8;
BEGIN
  FOREACH job IN ARRAY later LOOP
    IF job.unique_key IS NOT NULL THEN PERFORM hold_key(job); END IF;
    PERFORM shelve(job, state, job.at_ms);
    soonest_ms := least(soonest_ms, job.at_ms);
  END LOOP;
  PERFORM count_jobs(state, cardinality(later));
  -- Workers find a later one by themselves.
  IF soonest_ms < now_ms() + 2000 THEN PERFORM ring('due ' || soonest_ms); END IF;
END $$;

CREATE FUNCTION queue_job(job jobs, side text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF job.unique_key IS NOT NULL THEN PERFORM hold_key(job); END IF;
  job.state := 'waiting';
  job.at_ms := NULL;
  job.serial := NULL;
  PERFORM save_queue(enter(queue_named(job.queue), ARRAY[job], side));
END $$;

-- For a job that has nothing to be blocked by. One that was suspended has the turn and arrival of its last run.
CREATE FUNCTION let_pass(job jobs) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF job.at_ms > now_ms() THEN
    PERFORM put_off(ARRAY[job], 'scheduled');
  ELSE
    PERFORM queue_job(job, CASE WHEN job.arrival IS NULL THEN 'back' ELSE 'front' END);
  END IF;
END $$;

CREATE FUNCTION store_blocked(job jobs) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF job.unique_key IS NOT NULL THEN PERFORM hold_key(job); END IF;
  job.state := 'blocked';
  INSERT INTO jobs SELECT job.*;
  PERFORM count_jobs('blocked', 1);
END $$;

CREATE FUNCTION unblock(id text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  job jobs := remove_job(id);
BEGIN
  PERFORM spend(octet_length(job.payload)), count_jobs('blocked', -1), let_pass(job), tell_watchers(ARRAY[id]);
END $$;

-- A job that comes with a serial was blocked already, and stays where it stood.
CREATE FUNCTION block(job jobs, barrier_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  job.serial := coalesce(job.serial, join_barrier(job.barrier, barrier_name, job.id));
  IF job.serial IS NULL THEN PERFORM let_pass(job); ELSE PERFORM store_blocked(job); END IF;
END $$;

CREATE FUNCTION suspend(job jobs, awaited jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  q queues := queue_named(job.queue);
BEGIN
  IF NOT q.has_parents THEN
    q.has_parents := true;
    PERFORM save_queue(q);
  END IF;
  IF await_steps(job.id, awaited) THEN PERFORM store_blocked(job); ELSE PERFORM let_pass(job); END IF;
END $$;

-- Stores a batch of new jobs, as store/postgres/batches.ts makes them: one job that has a key or a barrier, or several
-- that are all delayed, or all for one queue. `q` is that queue, if the caller has just read it.
CREATE FUNCTION store_batch(batch jsonb, q queues DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  job jobs := job_from(batch -> 'jobs' -> 0);
  fresh jobs[] := ARRAY[job];
BEGIN
  IF job.id IS NULL THEN RETURN; END IF;
  IF jsonb_array_length(batch -> 'jobs') > 1 THEN
    fresh := ARRAY(SELECT jsonb_populate_recordset(job_defaults(), batch -> 'jobs'));
  END IF;
  IF batch ? 'effects' THEN PERFORM carry_out(batch -> 'effects'); END IF;
  IF job.barrier IS NOT NULL THEN
    PERFORM block(job, batch ->> 'barrier');
  ELSIF job.at_ms IS NOT NULL THEN
    PERFORM put_off(fresh, 'scheduled');
  ELSE
    IF job.unique_key IS NOT NULL THEN PERFORM hold_key(job); END IF;
    q := enter(coalesce(q, queue_named(job.queue)), fresh, 'back');
    PERFORM save_queue(q);
  END IF;
END $$;

CREATE FUNCTION carry_out(effects jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  effect jsonb;
BEGIN
  FOR n IN 0 .. coalesce(jsonb_array_length(effects), 0) - 1 LOOP
    effect := effects -> n;
    CASE effect ->> 'kind'
      WHEN 'add' THEN PERFORM store_batch(effect);
      WHEN 'put' THEN PERFORM put_cell(effect);
      WHEN 'release' THEN PERFORM release_key((effect ->> 'key')::bytea, effect ->> 'id');
      WHEN 'leave' THEN PERFORM leave_barrier((effect ->> 'barrier')::bytea, effect ->> 'id');
      WHEN 'record' THEN PERFORM record_step(effect);
      WHEN 'enlist' THEN PERFORM enlist_children(effect);
      WHEN 'report' THEN PERFORM report_child(effect);
      WHEN 'reopen' THEN PERFORM reopen_child(effect);
      WHEN 'forget' THEN PERFORM forget_values(effect);
      WHEN 'erase' THEN PERFORM erase_journal(effect ->> 'journal');
    END CASE;
  END LOOP;
END $$;

-- `origin` is the row that the job has lost. Its turn, arrival and serial are null unless they still count.
CREATE FUNCTION deliver(destination jsonb, origin jobs, dead_set jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  job jobs := job_from(coalesce(destination -> 'job', '{}'));
  target text := destination ->> 'to';
BEGIN
  PERFORM tell_watchers(ARRAY[origin.id], destination ->> 'fate');
  IF destination ? 'effects' THEN PERFORM carry_out(destination -> 'effects'); END IF;
  job.at_ms := destination -> 'atMs';
  IF target IN ('queue', 'suspended') THEN
    job.turn := origin.turn;
    job.arrival := origin.arrival;
  END IF;

  CASE target
    WHEN 'gone' THEN NULL;
    WHEN 'kept' THEN
      job.result := destination ->> 'result';
      job.kept_until_ms := now_ms() + (destination -> 'forMs')::float8;
      PERFORM shelve(job, destination ->> 'state', now_ms());
    WHEN 'dead' THEN
      IF job.id IS NULL THEN
        job.id := origin.id;
        job.queue := origin.queue;
        job.payload := origin.payload;
      END IF;
      PERFORM shelve(job, 'dead', job.at_ms), count_jobs('dead', 1);
      PERFORM trim_dead(now_ms() - (dead_set -> 'ageMs')::float8, total_of('dead') - (dead_set -> 'jobs')::bigint);
    WHEN 'scheduled', 'retrying' THEN PERFORM put_off(ARRAY[job], target);
    WHEN 'blocked' THEN
      job.serial := origin.serial;
      PERFORM block(job, destination ->> 'barrier');
    WHEN 'suspended' THEN PERFORM suspend(job, destination -> 'steps');
    WHEN 'queue' THEN PERFORM queue_job(job, destination ->> 'place');
  END CASE;
END $$;
