-- Where a job waits is one string of bytes, which sorts in run order: its lane, score, era, turn and arrival. A queue has two
-- lanes. A plain queue uses the list. A dynamic queue uses the ranks, and its list holds only what has yet to be ranked.
-- The jobs of one lane and score form a level. Its turns start again once it is empty, and then so does its era.
--
-- The index keeps an entry for each job that has left, until a vacuum. So a queue knows the spans in which its jobs can
-- be, and no search leaves them.

CREATE FUNCTION ranks_of(q queues) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$ SELECT q.lane $$;
CREATE FUNCTION list_of(q queues) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$ SELECT q.lane + 1 $$;

-- The bytes of a float sort as it does, so those of a score above 0 are inverted.
CREATE FUNCTION score_at(lane bigint, score float8) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT int8send(lane) || CASE
    WHEN score > 0 THEN '\x00'::bytea || int8send(~ ('x' || encode(float8send(score), 'hex'))::bit(64)::bigint)
    ELSE '\x01'::bytea || float8send(abs(score))
  END
$$;

CREATE FUNCTION level_at(lane bigint, score float8, era bigint DEFAULT 0) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT score_at(lane, score) || int8send(era)
$$;

CREATE FUNCTION place_at(level bytea, turn float8, arrival bigint) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT level || float8send(turn) || int8send(arrival + (1::bigint << 62))
$$;

CREATE FUNCTION level_of(place bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$ SELECT substr(place, 1, 25) $$;

-- Just past a place, or past all the places that start with these bytes.
CREATE FUNCTION past(place bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$ SELECT place || '\xff'::bytea $$;

CREATE FUNCTION is_in_lane(place bytea, lane bigint) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT substr(place, 1, 8) = int8send(lane)
$$;

-- The part of the spans from `low` to before `high`. Either may be null.
CREATE FUNCTION cut(spans span_set, low bytea, high bytea) RETURNS span_set LANGUAGE sql IMMUTABLE AS $$
  SELECT spans * span_set(span(low, high))
$$;

CREATE FUNCTION spans_under(q queues, prefix bytea) RETURNS span_set LANGUAGE sql IMMUTABLE AS $$
  SELECT cut(q.job_spans, prefix, past(prefix))
$$;

-- Makes the spans cover two places and what is between. When they become too many, all but the last are joined, since
-- the last is where a backlog has got to.
CREATE FUNCTION widened(spans span_set, low bytea, high bytea) RETURNS span_set LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  added span := span(low, past(high));
  parts span[];
BEGIN
  IF spans @> added THEN RETURN spans; END IF;
  parts := ARRAY(SELECT unnest(spans + span_set(added)));
  IF cardinality(parts) <= 16 THEN RETURN span_set(VARIADIC parts); END IF;
  RETURN span_set(range_merge(parts[1], parts[cardinality(parts) - 1]), parts[cardinality(parts)]);
END $$;

CREATE FUNCTION first_in(spans span_set, most bigint) RETURNS SETOF waiting LANGUAGE sql STABLE AS $$
  SELECT w.* FROM unnest(spans) s,
    LATERAL (SELECT * FROM waiting WHERE place >= lower(s) AND place < upper(s) ORDER BY place LIMIT most) w
  LIMIT most
$$;

CREATE FUNCTION last_in(spans span_set, most bigint) RETURNS SETOF waiting LANGUAGE sql STABLE AS $$
  SELECT w.* FROM (SELECT s FROM unnest(spans) s ORDER BY s DESC) backwards,
    LATERAL (SELECT * FROM waiting WHERE place >= lower(s) AND place < upper(s) ORDER BY place DESC LIMIT most) w
  LIMIT most
$$;

-- A tenant's jobs from `low` to before `high`.
CREATE FUNCTION first_of(owner text, low bytea, high bytea, most bigint) RETURNS SETOF waiting LANGUAGE sql STABLE AS $$
  SELECT * FROM waiting WHERE tenant = owner AND place || ''::bytea >= low AND place || ''::bytea < high
  ORDER BY place || ''::bytea LIMIT most
$$;
