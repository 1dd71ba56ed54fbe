-- The twin of store/sqlite/cells.ts. A group and a key come as bytes, since they may hold a NUL.

CREATE FUNCTION group_in(cell jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$ SELECT sha256((cell ->> 'group')::bytea) $$;
CREATE FUNCTION key_in(cell jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$ SELECT key_of((cell ->> 'key')::bytea) $$;

CREATE FUNCTION read_cell(cell jsonb) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT value FROM cells WHERE grp = group_in(cell) AND key = key_in(cell) AND coalesce(until_ms > now_ms(), true));
END $$;

-- Says whether there may be more.
CREATE FUNCTION forget_cells(most int) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  expired tid[] := ARRAY(SELECT ctid FROM cells WHERE until_ms <= now_ms() ORDER BY until_ms LIMIT most);
BEGIN
  DELETE FROM cells WHERE ctid = ANY (expired);
  RETURN cardinality(expired) = most;
END $$;

CREATE FUNCTION put_cell(effect jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  cell jsonb := effect -> 'cell';
BEGIN
  DELETE FROM cells WHERE grp = group_in(cell) AND key = key_in(cell);
  IF NOT effect ? 'value' THEN RETURN; END IF;
  INSERT INTO cells VALUES (
    group_in(cell), key_in(cell), (cell ->> 'key')::bytea, effect ->> 'value',
    (effect -> 'dueAtMs')::float8, now_ms() + (effect -> 'forMs')::float8
  );
  -- So that they don't pile up while no worker sweeps.
  IF effect ? 'forMs' THEN PERFORM forget_cells(2); END IF;
END $$;

CREATE FUNCTION call_read_cells(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  wanted jsonb := request -> 'cells';
  found_values text[] := '{}';
BEGIN
  FOR n IN 1 .. jsonb_array_length(wanted) LOOP
    found_values[n] := read_cell(wanted -> (n - 1));
    PERFORM spend(octet_length(found_values[n]));
    EXIT WHEN is_spent();
  END LOOP;
  RETURN to_json(found_values);
END $$;

-- As many of some cells as fit, each as its key in hex and its value.
CREATE FUNCTION cell_values(addresses tid[]) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT coalesce(json_agg(ARRAY[encode(name, 'hex'), value] ORDER BY n), '[]')
  FROM (
    SELECT name, value, n, sum(octet_length(value)) OVER (ORDER BY n) - octet_length(value) AS bytes_before
    FROM unnest(addresses) WITH ORDINALITY a(address, n), cells WHERE ctid = address
  ) sized
  WHERE bytes_before < most_bytes()
$$;

CREATE FUNCTION call_page_of_cells(request jsonb) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT cell_values(ARRAY(SELECT ctid FROM cells WHERE grp = group_in(request) AND key > key_in(request) ORDER BY key LIMIT 200))
$$;

CREATE FUNCTION call_due_cells(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  items json := cell_values(ARRAY(
    SELECT ctid FROM cells WHERE grp = group_in(request) AND due_ms <= (request -> 'nowMs')::float8 ORDER BY due_ms LIMIT 200
  ));
BEGIN
  RETURN json_build_object('items', items, 'nextAtMs', (
    SELECT due_ms FROM cells WHERE grp = group_in(request) AND due_ms IS NOT NULL
    ORDER BY due_ms LIMIT 1 OFFSET json_array_length(items)
  ));
END $$;
