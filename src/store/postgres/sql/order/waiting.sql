-- How jobs enter a queue's lanes, and leave them without running. The twin of store/sqlite/waiting.ts.

-- Gives placed jobs their rows.
CREATE FUNCTION occupy(INOUT q queues, placed jobs[]) LANGUAGE plpgsql AS $$
DECLARE
  job jobs;
  low bytea;
  high bytea;
BEGIN
  FOREACH job IN ARRAY placed LOOP
    low := least(low, job.place);
    high := greatest(high, job.place);
    q.largest_bytes := greatest(q.largest_bytes, octet_length(job.payload));
  END LOOP;
  INSERT INTO jobs SELECT * FROM unnest(placed);
  q.job_spans := widened(q.job_spans, low, high);
  IF is_lined(q) AND is_in_lane(low, ranks_of(q)) THEN q := join_lines(q, placed); END IF;
END $$;

CREATE FUNCTION list_jobs(INOUT q queues, entrants jobs[], to_front boolean) LANGUAGE plpgsql AS $$
DECLARE
  level bytea := level_at(list_of(q), 0);
  start bigint := CASE WHEN to_front THEN q.front ELSE q.arrivals END;
  direction int := CASE WHEN to_front THEN -1 ELSE 1 END;
  job jobs;
BEGIN
  FOR n IN 1 .. cardinality(entrants) LOOP
    job := entrants[n];
    job.turn := 0;
    job.arrival := start + n * direction;
    job.place := place_at(level, 0, job.arrival);
    entrants[n] := job;
  END LOOP;
  IF to_front THEN q.front := job.arrival; ELSE q.arrivals := job.arrival; END IF;
  q.listed := q.listed + cardinality(entrants);
  q := occupy(q, entrants);
END $$;

-- The twin of `agedScore` in scheduling/turns.ts. Postgres refuses a product that overflows or underflows.
CREATE FUNCTION aged_score(q queues, priority float8, due_ms float8) RETURNS float8 LANGUAGE sql IMMUTABLE AS $$
  SELECT priority
    - least(greatest((q.settings -> 'agingPerMinute')::float8, 1e-200), 1e200) * (due_ms - q.aging_epoch_ms) / 60000
$$;

CREATE FUNCTION rank_jobs(INOUT q queues, entrants jobs[], side text) LANGUAGE plpgsql AS $$
DECLARE
  start bigint := q.arrivals;
  job jobs;
  equals record;
BEGIN
  q.ranked := q.ranked + cardinality(entrants);
  q.arrivals := start + cardinality(entrants);
  IF q.settings ? 'agingPerMinute' THEN
    FOR n IN 1 .. cardinality(entrants) LOOP
      job := entrants[n];
      job.turn := 0;
      IF side = 'back' OR job.arrival IS NULL THEN job.arrival := start + n; END IF;
      job.place := place_at(
        level_at(ranks_of(q), aged_score(q, job.priority, coalesce(job.enqueued_ms, now_ms()))), 0, job.arrival
      );
      entrants[n] := job;
    END LOOP;
    q := occupy(q, entrants);
    RETURN;
  END IF;

  IF cardinality(entrants) = 1 THEN
    job := entrants[1];
    q.has_turns := q.has_turns OR job.tenant IS NOT NULL;
    q := occupy(q, join_level(q, job.priority, entrants, ARRAY[q.arrivals], side));
    RETURN;
  END IF;

  FOR equals IN
    SELECT (entrant).priority, array_agg(entrant) AS jobs, array_agg(arrival) AS arrivals, count((entrant).tenant) > 0 AS has_tenants
    FROM (
      SELECT * FROM (SELECT unnest(entrants) AS entrant, generate_series(start + 1, q.arrivals) AS arrival) numbered
      ORDER BY (entrant).priority, arrival
    ) sorted
    GROUP BY (entrant).priority
  LOOP
    q.has_turns := q.has_turns OR equals.has_tenants;
    q := occupy(q, join_level(q, equals.priority, equals.jobs, equals.arrivals, side));
  END LOOP;
END $$;

-- The jobs have the state 'waiting', and no rows.
CREATE FUNCTION enter(INOUT q queues, entrants jobs[], side text) LANGUAGE plpgsql AS $$
DECLARE
  job jobs := entrants[1];
BEGIN
  -- In new lanes, no search meets what earlier jobs have left in the indexes.
  IF q.ranked + q.listed = 0 AND (NOT q.is_stale OR q.lane = 0) THEN
    q.lane := 2 * nextval('serials');
    q.job_spans := span_set(span(int8send(ranks_of(q)), past(int8send(list_of(q)))));
    q.head_spans := q.job_spans;
    q.largest_bytes := 0;
    q.has_turns := false;
  END IF;

  -- What has yet to be ranked arrived first.
  IF is_ranking(q) AND (side <> 'back' OR q.listed = 0) THEN
    q := rank_jobs(q, entrants, side);
  ELSIF q.is_stale AND q.ranked > 0 AND side = 'front' AND job.arrival IS NOT NULL THEN
    -- These ranks are on their way to the list, the lowest first. This job is to get there last.
    job.turn := 0;
    job.place := place_at(level_at(ranks_of(q), 'Infinity'), 0, job.arrival);
    q.ranked := q.ranked + 1;
    q := occupy(q, ARRAY[job]);
  ELSE
    q := list_jobs(q, entrants, side = 'front');
    -- One is ranked for each that joins, or a steady flow of new jobs could keep the queue from ever being in order.
    IF is_ranking(q) AND NOT is_spent() THEN q := move_some(q, cardinality(entrants)); END IF;
  END IF;
  q := wake(q);
END $$;

-- For a job that has lost its row for any reason but to run.
CREATE FUNCTION vacate(INOUT q queues, job jobs) LANGUAGE plpgsql AS $$
BEGIN
  -- It may have kept cheaper jobs waiting.
  IF q.settings ? 'budget' THEN q := wake(q); END IF;
  IF is_in_lane(job.place, list_of(q)) THEN
    q.listed := q.listed - 1;
  ELSE
    q.ranked := q.ranked - 1;
    IF is_lined(q) THEN q := leave_line(q, job); END IF;
    IF q.has_turns THEN PERFORM give_up_turn(q, job); END IF;
  END IF;
  q := trim_spans(q);
END $$;

CREATE FUNCTION trim_spans(INOUT q queues) LANGUAGE plpgsql STABLE AS $$
BEGIN
  q.job_spans := cut(q.job_spans, (SELECT place FROM first_in(q.job_spans, 1)), NULL);
END $$;
