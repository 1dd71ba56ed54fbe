-- What may hold one tenant of a queue back: its cap, rate, budget, pause and hold. The twin of store/sqlite/tenants.ts
-- and holds.ts. A tenant with no settings, pause or hold of its own has no row.

CREATE FUNCTION tenant_of(q queues, wanted text) RETURNS tenants LANGUAGE plpgsql STABLE AS $$
DECLARE
  t tenants;
BEGIN
  IF q.limits_tenants THEN SELECT * INTO t FROM tenants WHERE queue = q.name AND tenant = wanted; END IF;
  RETURN CASE WHEN FOUND THEN t ELSE ROW(q.name, wanted, '{}', 0, 0)::tenants END;
END $$;

-- Its own limits beat the queue's, one by one.
CREATE FUNCTION tenant_limit(q queues, t tenants, kind text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT coalesce(
    t.settings -> kind,
    q.settings -> CASE kind WHEN 'rate' THEN 'tenantRate' WHEN 'budget' THEN 'tenantBudget' ELSE 'tenantConcurrency' END
  )
$$;

CREATE FUNCTION stopped_until(t tenants) RETURNS float8 LANGUAGE sql IMMUTABLE AS $$
  SELECT greatest(t.paused_until_ms, t.held_until_ms)
$$;

CREATE FUNCTION running_of(t tenants) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT count(*) FROM jobs WHERE state = 'running' AND queue = t.queue AND tenant = t.tenant);
END $$;

-- Whether it is under its cap, or would be with some more jobs running.
CREATE FUNCTION has_room(q queues, t tenants, more bigint DEFAULT 0) RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT tenant_limit(q, t, 'concurrency') IS NULL OR running_of(t) + more < tenant_limit(q, t, 'concurrency')::bigint
$$;

-- When time alone will let it start a job of this cost, or 0 if it does now. With no cost, when its pause and hold are over.
CREATE FUNCTION tenant_opens_at(q queues, t tenants, cost bigint) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF stopped_until(t) > now_ms() THEN RETURN stopped_until(t); END IF;
  IF cost IS NULL THEN RETURN 0; END IF;
  RETURN greatest(
    CASE WHEN tenant_limit(q, t, 'rate') IS NULL THEN 0 ELSE opens_at(tenant_window(q, t, 'rate'), 1) END,
    CASE WHEN tenant_limit(q, t, 'budget') IS NULL THEN 0 ELSE opens_at(tenant_window(q, t, 'budget'), cost) END
  );
END $$;

-- Drops what has lapsed. Says whether anything is left.
CREATE FUNCTION save_tenant(t tenants) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF t.paused_until_ms <= now_ms() THEN t.paused_until_ms := 0; END IF;
  IF t.held_until_ms <= now_ms() THEN t.held_until_ms := 0; END IF;
  DELETE FROM tenants WHERE queue = t.queue AND tenant = t.tenant;
  INSERT INTO tenants SELECT t.* WHERE t.settings <> '{}' OR stopped_until(t) > 0;
  RETURN FOUND;
END $$;

-- Either change has the queue ranked afresh.
CREATE FUNCTION limit_tenants(INOUT q queues, is_wanted boolean) LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  q.is_stale := q.is_stale OR q.limits_tenants <> is_wanted;
  q.limits_tenants := is_wanted;
END $$;

CREATE FUNCTION change_tenant(INOUT q queues, t tenants) LANGUAGE plpgsql AS $$
BEGIN
  q.capped_tenants := q.capped_tenants
    + (t.settings ? 'concurrency')::int - ((tenant_of(q, t.tenant)).settings ? 'concurrency')::int;
  IF save_tenant(t) THEN q := limit_tenants(q, true); END IF;
  q := review(q, t.tenant);
END $$;

-- A hold with no tenant is the queue's.
CREATE FUNCTION apply_hold(INOUT q queues, tenant text, until_ms float8) LANGUAGE plpgsql AS $$
DECLARE
  t tenants;
BEGIN
  IF until_ms <= now_ms() THEN RETURN; END IF;
  IF tenant IS NULL THEN
    q.held_until_ms := greatest(q.held_until_ms, until_ms);
  ELSE
    t := tenant_of(q, tenant);
    t.held_until_ms := greatest(t.held_until_ms, until_ms);
    q := change_tenant(q, t);
  END IF;
END $$;
