-- Unique keys, by their digests. This is the one table that an application's open transaction can hold a row of, so
-- whoever has the store's lock never waits for one.

CREATE FUNCTION is_live(state text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT state IN ('waiting', 'running', 'scheduled', 'blocked', 'retrying')
$$;

-- A key whose job is gone, or is cancelled and about to go, is free.
CREATE VIEW holders AS
SELECT u.*, u.is_staged OR EXISTS (
  SELECT FROM jobs j
  WHERE j.id = u.id AND is_live(j.state) AND (j.state <> 'running' OR coalesce(j.frees_key_at_start, j.is_cancelled) IS NULL)
) AS is_held
FROM uniques u;

-- Gives the job that holds the key instead, if any. It waits for a transaction that has taken the same key.
CREATE FUNCTION take_key(wanted bytea, taker text, stages boolean) RETURNS holders LANGUAGE plpgsql AS $$
DECLARE
  holder holders;
BEGIN
  LOOP
    INSERT INTO uniques VALUES (wanted, taker, stages) ON CONFLICT DO NOTHING;
    IF FOUND THEN RETURN NULL; END IF;
    SELECT * INTO holder FROM holders WHERE key = wanted;
    IF holder.is_held THEN RETURN holder; END IF;
    DELETE FROM uniques WHERE key = wanted AND id = holder.id;
  END LOOP;
END $$;

-- The same, under the store's lock. A holder that has yet to commit counts as staged, and has no id.
CREATE FUNCTION try_key(wanted bytea, taker text) RETURNS holders LANGUAGE plpgsql SET lock_timeout = '2ms' AS $$
BEGIN
  RETURN take_key(wanted, taker, false);
EXCEPTION WHEN lock_not_available THEN
  RETURN ROW(wanted, NULL, true, true)::holders;
END $$;

-- A job takes its key only if that is free.
CREATE FUNCTION hold_key(job jobs) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  was_staged boolean := (SELECT is_staged FROM uniques WHERE key = job.unique_key AND id = job.id);
BEGIN
  IF was_staged THEN
    UPDATE uniques SET is_staged = false WHERE key = job.unique_key;
  ELSIF was_staged IS NULL THEN
    PERFORM try_key(job.unique_key, job.id);
  END IF;
END $$;

-- A row that is locked is being taken over, because its key is free already.
CREATE FUNCTION release_key(wanted bytea, holder text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM uniques WHERE ctid = (SELECT ctid FROM uniques WHERE key = wanted AND id = holder FOR UPDATE SKIP LOCKED);
END $$;
