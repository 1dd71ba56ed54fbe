-- What every other file uses: the time, the store's locks, and the budget of one call.

CREATE FUNCTION clock_ms() RETURNS float8 LANGUAGE sql AS $$
  SELECT floor(date_part('epoch', clock_timestamp()) * 1000)
$$;

-- Time stands still during a call.
CREATE FUNCTION now_ms() RETURNS float8 LANGUAGE sql STABLE AS $$
  SELECT current_setting('fairturn.now_ms')::float8
$$;

-- Clocks that differ by less than this are out of step. A stored time that is further off is a mistake to put right.
CREATE FUNCTION clock_slack_ms() RETURNS float8 LANGUAGE sql IMMUTABLE AS $$ SELECT 60000::float8 $$;

-- Tells this store's locks and notifications from those of another schema.
CREATE FUNCTION store_number() RETURNS int LANGUAGE sql STABLE AS $$ SELECT 'store_format'::regclass::oid::int $$;

-- As CALL_LIMITS in store/limits.ts.
CREATE FUNCTION most_jobs() RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT 1000 $$;
CREATE FUNCTION most_bytes() RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT 8 * 1024 * 1024 $$;

-- What a piece of work that takes several statements counts as, so that a call does a few hundred at most.
CREATE FUNCTION chore_bytes() RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT 32 * 1024 $$;

CREATE FUNCTION bytes_left() RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT current_setting('fairturn.bytes_left')::bigint
$$;

CREATE FUNCTION is_spent() RETURNS boolean LANGUAGE sql STABLE AS $$ SELECT bytes_left() <= 0 $$;

-- Gives what is left.
CREATE FUNCTION spend(bytes bigint) RETURNS bigint LANGUAGE sql AS $$
  SELECT set_config('fairturn.bytes_left', (bytes_left() - coalesce(bytes, 0))::text, true)::bigint
$$;

CREATE FUNCTION renew_budget() RETURNS text LANGUAGE sql AS $$
  SELECT set_config('fairturn.bytes_left', most_bytes()::text, true)
$$;

-- An index entry holds about 2,700 bytes. A longer name keeps its start, so that it still sorts and matches a prefix.
CREATE FUNCTION key_of(name bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN length(name) <= 2400 THEN name ELSE substr(name, 1, 2400) || sha256(name) END
$$;

CREATE FUNCTION utf8(name text) RETURNS bytea LANGUAGE sql STABLE AS $$ SELECT convert_to(name, 'UTF8') $$;

-- Between their brackets, JSON and Postgres write a list of texts alike, as long as those have no control characters.
CREATE FUNCTION texts_in(list jsonb) RETURNS text[] LANGUAGE sql STABLE AS $$
  SELECT ('{' || left(substr(list::text, 2), -1) || '}')::text[]
$$;

-- store/postgres/listener.ts hears the message, which is a word for its kind and then what it is about.
CREATE FUNCTION announce(message text) RETURNS void LANGUAGE sql AS $$
  SELECT pg_notify('fairturn ' || store_number(), message)
$$;

-- The same for workers: `work QUEUE` or `due MS`.
CREATE FUNCTION ring(message text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM announce(message), nextval('bell');
END $$;
