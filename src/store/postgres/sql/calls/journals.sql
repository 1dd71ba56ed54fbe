-- What store/journals.ts asks.

-- Each is found by a seek, however many steps the one before has.
CREATE FUNCTION call_journal_ids(request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
  WITH RECURSIVE walk(id) AS (
    SELECT min(journal) FROM steps WHERE journal > request ->> 'after'
    UNION ALL SELECT (SELECT min(journal) FROM steps WHERE journal > id) FROM walk WHERE id IS NOT NULL
  )
  SELECT to_json(ARRAY(SELECT id FROM walk WHERE id IS NOT NULL LIMIT 200))
$$;

CREATE FUNCTION call_steps(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN to_json(ARRAY(
    SELECT json_build_object(
      'number', number,
      'head', head,
      'pending', (SELECT count(*) FROM children_of(s.journal, number, false)),
      'failed', (SELECT count(*) FROM children_of(s.journal, number, true))
    )
    FROM steps s WHERE journal = request ->> 'journal' ORDER BY number
  ));
END $$;

CREATE FUNCTION call_step_values(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  wanted text;
  stored text;
  found_values text[] := '{}';
BEGIN
  FOREACH wanted IN ARRAY texts_in(request -> 'keys') LOOP
    SELECT value INTO stored FROM step_values WHERE journal = request ->> 'journal' AND key = wanted;
    found_values := array_append(found_values, stored);
    PERFORM spend(octet_length(stored));
    EXIT WHEN is_spent();
  END LOOP;
  RETURN to_json(found_values);
END $$;

CREATE FUNCTION call_children(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN to_json(ARRAY(
    SELECT json_build_object('position', position, 'id', id) FROM children
    WHERE journal = request ->> 'journal' AND has_failed = (request ->> 'state' = 'failed')
      AND position >= (request -> 'from')::bigint
    ORDER BY position LIMIT (request -> 'most')::int
  ));
END $$;

CREATE FUNCTION call_erase(request jsonb) RETURNS json LANGUAGE sql AS $$
  SELECT to_json(erase_journal(request ->> 'journal'))
$$;
