-- Moves jobs between a queue's lanes: into the ranks while it is dynamic, and back to the list when it is made plain or
-- must be ranked afresh. The twin of store/sqlite/rerank.ts.

-- Moves up to `most` jobs to the lane that the queue's settings call for.
CREATE FUNCTION move_some(INOUT q queues, most bigint) LANGUAGE plpgsql AS $$
DECLARE
  source span_set := spans_under(q, int8send(CASE WHEN is_ranking(q) THEN list_of(q) ELSE ranks_of(q) END));
  job waiting;
  moved jobs[] := '{}';
  last_place bytea;
BEGIN
  -- The ranks go to the front of the list, the last first, which leaves them in run order.
  FOR job IN
    SELECT * FROM first_in(source, most) WHERE is_ranking(q) UNION ALL SELECT * FROM last_in(source, most) WHERE NOT is_ranking(q)
  LOOP
    moved := moved || remove_job(job.id);
    last_place := job.place;
    PERFORM spend(greatest(job.bytes, chore_bytes() / 2));
    EXIT WHEN is_spent();
  END LOOP;

  IF is_ranking(q) THEN
    q.listed := CASE WHEN moved = '{}' THEN 0 ELSE q.listed - cardinality(moved) END;
    q.job_spans := q.job_spans - cut(source, NULL, past(last_place));
    IF cardinality(moved) > 0 THEN q := rank_jobs(q, moved, 'back'); END IF;
  ELSE
    q.ranked := CASE WHEN moved = '{}' THEN 0 ELSE q.ranked - cardinality(moved) END;
    q.job_spans := q.job_spans - cut(source, last_place, NULL);
    IF cardinality(moved) > 0 THEN q := list_jobs(q, moved, true); END IF;
  END IF;
END $$;

-- Deletes a step of what a queue's ranks needed. True once none is left.
CREATE FUNCTION forget_ranks(q queues) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  prefix bytea := int8send(ranks_of(q));
  removed int;
BEGIN
  WITH some_turns AS (
    DELETE FROM turns WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM turns WHERE level >= prefix AND level < past(prefix) LIMIT most_jobs()
    )) RETURNING 1
  ), some_lines AS (
    DELETE FROM lines WHERE ctid = ANY (ARRAY(SELECT ctid FROM lines WHERE lane = ranks_of(q) LIMIT most_jobs())) RETURNING 1
  )
  SELECT (SELECT count(*) FROM some_turns) + (SELECT count(*) FROM some_lines) INTO removed;
  RETURN removed < most_jobs();
END $$;

-- Takes a step in putting a queue in order.
CREATE FUNCTION rerank(INOUT q queues) LANGUAGE plpgsql AS $$
BEGIN
  IF is_in_order(q) OR is_spent() THEN RETURN; END IF;
  q := move_some(q, most_jobs());
  IF is_ranking(q) THEN RETURN; END IF;
  q.is_stale := q.ranked > 0 OR NOT forget_ranks(q);
  IF q.is_stale THEN RETURN; END IF;
  q.has_turns := false;
  q := rerank(q);
END $$;
