-- What store/watching.ts asks. The twin of store/sqlite/watches.ts.

-- It takes no statement, so it is worth asking first on the hot path.
CREATE FUNCTION is_any_watched() RETURNS boolean LANGUAGE sql AS $$
  SELECT coalesce(pg_sequence_last_value('watched_until') > now_ms(), false)
$$;

-- Tells those who watch any of these jobs that it has changed.
CREATE FUNCTION tell_watchers(changed text[], went text DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF NOT is_any_watched() THEN RETURN; END IF;
  IF went IS NOT NULL THEN UPDATE watches SET fate = went WHERE id = ANY (changed); END IF;
  PERFORM announce('job ' || id), nextval('watchers_bell') FROM watches WHERE id = ANY (changed);
END $$;

-- Says whether there may be more.
CREATE FUNCTION forget_marks() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  lapsed tid[] := ARRAY(SELECT ctid FROM watches WHERE until_ms <= now_ms() ORDER BY until_ms LIMIT most_jobs());
BEGIN
  DELETE FROM watches WHERE ctid = ANY (lapsed);
  RETURN cardinality(lapsed) = most_jobs();
END $$;

CREATE FUNCTION call_mark(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  lapses_ms float8 := now_ms() + (request -> 'forMs')::float8;
BEGIN
  PERFORM forget_marks(), setval('watched_until', lapses_ms::bigint);
  INSERT INTO watches SELECT DISTINCT unnest(texts_in(request -> 'ids')), lapses_ms
  ON CONFLICT (id) DO UPDATE SET until_ms = excluded.until_ms;
  RETURN 'null';
END $$;

CREATE FUNCTION call_glance(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN json_strip_nulls(to_json(ARRAY(
    SELECT coalesce(
      (
        SELECT json_build_object('kind', 'live', 'stamp', concat_ws(' ', state, token, hashtextextended(progress, 0)))
        FROM jobs WHERE id = wanted AND is_live(state)
      ),
      json_build_object('kind', 'ended', 'fate', (SELECT fate FROM watches WHERE id = wanted))
    )
    FROM jsonb_array_elements_text(request -> 'ids') wanted
  )));
END $$;
