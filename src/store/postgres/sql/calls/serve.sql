-- The one way in. A call is a single statement, so a client that freezes can hold no lock.
--
-- One call at a time may write, as on Redis, and so no two can deadlock. It commits without waiting for the disk, which
-- frees the lock, and then waits for the disk before it answers. Whatever has seen its work comes later in the log.

-- It sets the time only once it has the lock.
CREATE FUNCTION begin_call(writes boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM CASE WHEN writes THEN pg_advisory_xact_lock(store_number(), 0)::text || set_config('synchronous_commit', 'off', true) END,
    set_config('fairturn.now_ms', clock_ms()::text, true), renew_budget();
END $$;

-- Says whether there may be more.
CREATE FUNCTION forget_receipts() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  expired tid[] := ARRAY(SELECT ctid FROM receipts WHERE until_ms <= now_ms() ORDER BY until_ms LIMIT most_jobs());
BEGIN
  DELETE FROM receipts WHERE ctid = ANY (expired);
  RETURN cardinality(expired) = most_jobs();
END $$;

-- A queue swings between empty and huge, so its statistics mislead. These settings leave the planner only the indexes.
CREATE FUNCTION answer(name text, request jsonb, writes boolean) RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET jit = off SET plan_cache_mode = force_generic_plan SET extra_float_digits = 1 AS $$
DECLARE
  said text;
BEGIN
  PERFORM begin_call(writes);
  IF request ? 'stamp' THEN
    SELECT reply INTO said FROM receipts WHERE stamp = request ->> 'stamp';
    IF FOUND THEN RETURN said; END IF;
  END IF;
  -- The two commonest are spared being looked up.
  CASE name
    WHEN 'exchange' THEN said := call_exchange(request);
    WHEN 'add' THEN said := call_add(request);
    ELSE EXECUTE format('SELECT %I($1)', 'call_' || name) INTO said USING request;
  END CASE;
  IF request ? 'stamp' THEN
    INSERT INTO receipts VALUES (request ->> 'stamp', now_ms() + (request -> 'rememberMs')::float8, said);
    -- So that they don't pile up while no worker sweeps.
    IF random() < 0.004 THEN PERFORM forget_receipts(); END IF;
  END IF;
  RETURN said;
END $$;

-- `home` is the schema, as a search path. What applications committed before the call joins the queues first: all of
-- it, or as much as takes `patience_ms`.
CREATE PROCEDURE serve(home text, name text, request jsonb, writes boolean, patience_ms float8, INOUT reply text)
LANGUAGE plpgsql AS $$
DECLARE
  backlog bigint;
  give_up_ms float8;
  flushes regclass;
BEGIN
  -- Under a stricter level, a call would not see what was done while it waited for the lock.
  IF pg_catalog.current_setting('transaction_isolation') <> 'read committed' THEN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  END IF;
  PERFORM pg_catalog.set_config('search_path', home, true);

  backlog := inbox_end();
  WHILE backlog IS NOT NULL LOOP
    give_up_ms := coalesce(give_up_ms, clock_ms() + patience_ms);
    IF answer('admit', to_jsonb(backlog), true)::boolean OR clock_ms() > give_up_ms THEN backlog := NULL; END IF;
    COMMIT AND CHAIN;
    PERFORM pg_catalog.set_config('search_path', home, true);
  END LOOP;

  reply := answer(name, request, writes);
  -- A call that is sent again may find its work done, and not yet on the disk.
  IF pg_current_xact_id_if_assigned() IS NOT NULL OR request ?| '{stamp,gone,settlements}' THEN flushes := 'flushes'; END IF;
  COMMIT;
  IF flushes IS NULL THEN RETURN; END IF;
  IF pg_catalog.current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on; END IF;
  PERFORM pg_catalog.setval(flushes, 1);
END $$;
