-- Every rate and budget is a log of what was spent, so it holds for any window and not only for fixed ones. The twin of
-- store/sqlite/window.ts. Each entry has the running total, so two entries say how much is in the window.

-- `max` is null where there is no such limit.
CREATE TYPE sliding_window AS (queue text, tenant text, kind text, max bigint, per_ms float8);

CREATE FUNCTION window_under(queue text, tenant text, kind text, size jsonb) RETURNS sliding_window
LANGUAGE sql IMMUTABLE AS $$
  SELECT ROW(queue, tenant, kind, (size -> 'max')::bigint, (size -> 'perMs')::float8)::sliding_window
$$;

CREATE FUNCTION queue_window(q queues, kind text) RETURNS sliding_window LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN window_under(q.name, '', kind, q.settings -> kind);
END $$;

CREATE FUNCTION tenant_window(q queues, t tenants, kind text) RETURNS sliding_window LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN window_under(q.name, t.tenant, kind, tenant_limit(q, t, kind));
END $$;

-- Entries from a clock that was far ahead are left out, or they would fill the window until their time came.
CREATE FUNCTION entries_in(w sliding_window) RETURNS SETOF spendings LANGUAGE sql STABLE AS $$
  SELECT * FROM spendings
  WHERE queue = w.queue AND tenant = w.tenant AND kind = w.kind
    AND at_ms > now_ms() - w.per_ms AND at_ms <= now_ms() + clock_slack_ms()
$$;

CREATE FUNCTION used_in(w sliding_window) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN coalesce(
    (SELECT total FROM entries_in(w) ORDER BY at_ms DESC LIMIT 1) - (SELECT total - amount FROM entries_in(w) ORDER BY at_ms LIMIT 1),
    0
  );
END $$;

-- When an amount will fit, or 0 if it does now. More than the whole limit fits once the window is empty.
CREATE FUNCTION opens_at(w sliding_window, wanted bigint) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
DECLARE
  surplus bigint;
  entry record;
BEGIN
  IF w.max IS NULL OR wanted = 0 THEN RETURN 0; END IF;
  surplus := used_in(w) + least(wanted, w.max) - w.max;
  IF surplus <= 0 THEN RETURN 0; END IF;
  -- A search that is cut short says to ask again sooner.
  FOR entry IN SELECT at_ms, amount FROM entries_in(w) ORDER BY at_ms LIMIT 5000 LOOP
    surplus := surplus - entry.amount;
    EXIT WHEN surplus <= 0;
  END LOOP;
  RETURN greatest(least(entry.at_ms, now_ms()) + w.per_ms, now_ms() + 1);
END $$;

CREATE FUNCTION spend_from(w sliding_window, spent bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  newest record;
BEGIN
  IF w.max IS NULL OR spent = 0 THEN RETURN; END IF;
  SELECT ctid, at_ms, total INTO newest FROM spendings
  WHERE queue = w.queue AND tenant = w.tenant AND kind = w.kind ORDER BY at_ms DESC LIMIT 1;
  IF newest.at_ms > now_ms() + clock_slack_ms() THEN
    DELETE FROM spendings
    WHERE queue = w.queue AND tenant = w.tenant AND kind = w.kind AND at_ms > now_ms() + clock_slack_ms();
    PERFORM spend_from(w, spent);
  ELSIF newest.at_ms >= now_ms() THEN
    UPDATE spendings SET amount = amount + spent, total = total + spent WHERE ctid = newest.ctid;
  ELSE
    INSERT INTO spendings
    VALUES (w.queue, w.tenant, w.kind, now_ms(), spent, coalesce(newest.total, 0) + spent, now_ms() + w.per_ms);
  END IF;
END $$;

-- Gives back what a job that never ran spent when it was claimed.
CREATE FUNCTION refund_to(w sliding_window, claimed_ms float8, spent bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF w.max IS NULL OR NOT EXISTS (SELECT FROM entries_in(w) WHERE at_ms = claimed_ms AND amount >= spent) THEN RETURN; END IF;
  UPDATE spendings SET total = total - spent, amount = amount - CASE WHEN at_ms = claimed_ms THEN spent ELSE 0 END
  WHERE queue = w.queue AND tenant = w.tenant AND kind = w.kind AND at_ms >= claimed_ms;
END $$;

-- Forgets a step of the entries that have left their windows, as those are now. True if more may be left.
CREATE FUNCTION forget_spendings() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  log record;
  q queues;
  per_ms float8;
BEGIN
  FOR log IN
    SELECT queue, tenant, kind, array_agg(ctid) AS entries
    FROM (SELECT ctid, * FROM spendings WHERE until_ms <= now_ms() ORDER BY until_ms LIMIT most_jobs()) passed
    GROUP BY queue, tenant, kind
  LOOP
    q := queue_named(log.queue);
    per_ms := (CASE WHEN log.tenant = '' THEN queue_window(q, log.kind) ELSE tenant_window(q, tenant_of(q, log.tenant), log.kind) END).per_ms;
    DELETE FROM spendings WHERE ctid = ANY (log.entries) AND at_ms + coalesce(per_ms, 0) <= now_ms();
    UPDATE spendings SET until_ms = at_ms + coalesce(per_ms, 0) WHERE ctid = ANY (log.entries);
    PERFORM spend(chore_bytes());
    IF is_spent() THEN RETURN true; END IF;
  END LOOP;
  RETURN EXISTS (SELECT FROM spendings WHERE until_ms <= now_ms());
END $$;

-- When a job fits. One that will only be dropped keeps nobody waiting for its cost: it waits as one with no cost does.
CREATE FUNCTION affordable_at(job waiting, with_cost_ms float8, without_ms float8) RETURNS float8 LANGUAGE sql STABLE AS $$
  SELECT CASE
    WHEN with_cost_ms = 0 THEN 0
    WHEN job.dropped_ms <= now_ms() THEN without_ms
    ELSE least(with_cost_ms, job.dropped_ms)
  END
$$;
