-- The one function that is public. It writes the payload that job/new-job.ts would.

CREATE FUNCTION refuse(message text, hint text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE invalid_parameter_value USING MESSAGE = 'enqueue: ' || message, HINT = hint;
END $$;

CREATE FUNCTION enqueue(
  name text,
  input jsonb DEFAULT NULL,
  queue text DEFAULT NULL,
  priority float8 DEFAULT NULL,
  tenant text DEFAULT NULL,
  run_at timestamptz DEFAULT NULL
) RETURNS text LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off SET extra_float_digits = 1 AS $$
DECLARE
  a_name constant text := '^[^\x01-\x1f\x7f-\x9f]+$';
  made_ms bigint := clock_ms();
  id text := lpad(to_hex(made_ms), 12, '0') || right(gen_random_uuid()::text, 12);
  made_at text := round(made_ms / 1000.0, 3);
  due_ms float8;
  payload text;
BEGIN
  queue := coalesce(queue, 'default');
  priority := coalesce(priority, 0);
  IF name IS NULL OR name !~ a_name OR length(name) > 256 OR queue !~ a_name OR length(queue) > 256 THEN
    PERFORM refuse('the name of the job or of the queue is not valid.', 'Use 1 to 256 characters, with no control characters.');
  ELSIF length(tenant) > 256 THEN
    PERFORM refuse('the tenant is too long.', 'Use up to 256 characters.');
  ELSIF abs(priority) >= 'Infinity' OR NOT isfinite(run_at) THEN
    PERFORM refuse('priority and run_at must be finite.', 'Leave out the one that you have no value for.');
  ELSIF priority <> 0 AND NOT is_dynamic(queue_named(queue)) THEN
    PERFORM refuse(
      format('priority %s needs a dynamic queue, and %s is plain (QUEUE_NOT_DYNAMIC).', priority, to_json(queue)),
      format('Run: fairturn queue %s mark-dynamic', to_json(queue))
    );
  ELSIF input @? 'strict $.**{99}' THEN
    PERFORM refuse('the input nests more than 98 levels deep.', 'Flatten it.');
  END IF;

  due_ms := nullif(greatest(made_ms, ceil(extract(epoch FROM run_at) * 1000)), made_ms);
  payload := concat(
    '{"jid":"', id, '","class":', to_json(name), ',"queue":', to_json(queue), ',"args":[', input, '],"retry":true',
    ',"created_at":', made_at,
    CASE WHEN due_ms IS NULL THEN ',"enqueued_at":' || made_at END,
    ',"priority":' || nullif(priority, 0),
    ',"tenant":' || to_json(tenant)::text,
    '}'
  );
  IF octet_length(payload) > 16 * 1024 * 1024 THEN
    PERFORM refuse('the job is over the limit of 16 MiB.', 'Store the data elsewhere and pass a reference to it.');
  END IF;

  PERFORM post(jsonb_build_object('queue', queue, 'jobs', jsonb_build_array(jsonb_build_object(
    'id', id, 'queue', queue, 'priority', priority, 'tenant', to_json(tenant)::text, 'at_ms', due_ms,
    'enqueued_ms', CASE WHEN due_ms IS NULL THEN made_ms END, 'payload', payload
  ))));
  RETURN id;
END $$;

COMMENT ON FUNCTION enqueue IS 'Enqueues a fairturn job as part of the current transaction, and gives its id.';
