-- Stores new jobs. The twin of store/sqlite/add.ts.

-- Why a batch that has a key is not to be stored, or null. It then has its key.
CREATE FUNCTION obstacle_to(batch jsonb, holder holders) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  job jsonb := batch -> 'jobs' -> 0;
  reserved text;
BEGIN
  IF holder.is_held THEN
    RETURN json_build_object('kind', 'duplicate', 'holder', json_build_object(
      'id', holder.id,
      'priority', (SELECT priority FROM jobs WHERE id = holder.id),
      'bytes', (SELECT octet_length(payload) FROM jobs WHERE id = holder.id)
    ));
  END IF;
  IF batch ? 'unless' THEN reserved := read_cell(batch -> 'unless'); END IF;
  IF reserved IS NULL THEN RETURN NULL; END IF;
  PERFORM release_key((job ->> 'unique_key')::bytea, job ->> 'id');
  RETURN json_build_object('kind', 'taken', 'value', reserved);
END $$;

-- Gives a result for each of the first batches: all, unless the call has done enough. Null means stored. With `settings`,
-- the jobs whose needs those don't meet were not.
CREATE FUNCTION call_add(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  batches jsonb := request -> 'batches';
  results json[] := '{}';
  result json;
  batch jsonb;
  q queues;
  holder holders;
BEGIN
  FOR n IN 0 .. jsonb_array_length(batches) - 1 LOOP
    batch := batches -> n;
    result := NULL;
    q := NULL;
    IF batch ? 'needs' THEN
      q := queue_named(batch ->> 'queue');
      IF NOT meets(q, batch ->> 'needs') THEN
        result := json_build_object('kind', 'refused', 'settings', q.settings);
        batch := jsonb_set(batch, '{jobs}', to_jsonb(ARRAY(
          SELECT job FROM jsonb_array_elements(batch -> 'jobs') job WHERE meets(q, job ->> 'needs')
        )));
      END IF;
    END IF;

    IF batch -> 'jobs' -> 0 ? 'unique_key' THEN
      holder := try_key((batch -> 'jobs' -> 0 ->> 'unique_key')::bytea, batch -> 'jobs' -> 0 ->> 'id');
      IF holder.is_staged THEN
        -- Finding that out has taken a while.
        RETURN to_json(results || json_build_object('kind', 'locked'));
      END IF;
      result := obstacle_to(batch, holder);
      IF result IS NULL THEN PERFORM store_batch(batch); END IF;
    ELSE
      PERFORM store_batch(batch, q);
    END IF;
    results := array_append(results, result);
    EXIT WHEN batch ? 'isAlone' AND spend(chore_bytes()) <= 0;
  END LOOP;
  RETURN to_json(results);
END $$;
