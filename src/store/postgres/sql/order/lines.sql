-- In a queue that can hold tenants back, each tenant's ranked jobs stand in a line, and a job with no tenant is a line
-- by itself. The twin of store/sqlite/lines.ts and heads.ts. A tenant with jobs has a head, or is listed by when it opens,
-- or waits for a job of its own to end or for a resume. So a claim never steps over jobs that are held back.

-- A tenant's name starts with a quote, and no id does.
CREATE FUNCTION tenant_in(line lines) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN starts_with(line.owner, '"') THEN line.owner END
$$;

CREATE FUNCTION line_of(q queues, wanted text) RETURNS lines LANGUAGE plpgsql STABLE AS $$
DECLARE
  line lines;
BEGIN
  IF is_lined(q) THEN SELECT * INTO line FROM lines WHERE lane = ranks_of(q) AND owner = wanted; END IF;
  RETURN line;
END $$;

CREATE FUNCTION heads_in(spans span_set, most bigint) RETURNS SETOF lines LANGUAGE sql STABLE AS $$
  SELECT l.* FROM unnest(spans) s,
    LATERAL (SELECT * FROM lines WHERE head >= lower(s) AND head < upper(s) ORDER BY head LIMIT most) l
  LIMIT most
$$;

CREATE FUNCTION save_line(INOUT q queues, line lines, has_head boolean) LANGUAGE plpgsql AS $$
BEGIN
  line.head := NULL;
  IF has_head THEN
    line.head := place_at(level_of(line.place), effective_turn(q, line.place, tenant_in(line), line.turn), line.arrival);
    q.head_spans := widened(q.head_spans, line.head, line.head);
  END IF;
  INSERT INTO lines SELECT line.* ON CONFLICT (lane, owner)
  DO UPDATE SET place = line.place, turn = line.turn, arrival = line.arrival, head = line.head;
END $$;

-- Lists a tenant for another look at that time, or with 0 or Infinity for none.
CREATE FUNCTION list_opening(q queues, owner text, opens_ms float8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF opens_ms > 0 AND opens_ms < 'Infinity' THEN
    INSERT INTO openings VALUES (q.name, owner, opens_ms) ON CONFLICT (queue, tenant) DO UPDATE SET at_ms = opens_ms;
  ELSIF q.limits_tenants THEN
    DELETE FROM openings WHERE queue = q.name AND tenant = owner;
  END IF;
END $$;

-- Gives a tenant a head or an opening. `line` is null if it has no jobs. The first job's cost is left to the claim.
CREATE FUNCTION place_head(INOUT q queues, t tenants, line lines) LANGUAGE plpgsql AS $$
DECLARE
  least_spend int := CASE WHEN q.has_parents THEN 0 ELSE 1 END;
  opens_ms float8 := tenant_opens_at(q, t, CASE WHEN line.place IS NOT NULL THEN least_spend END);
BEGIN
  IF stopped_until(t) > 0 AND stopped_until(t) <= now_ms() THEN PERFORM save_tenant(t); END IF;
  PERFORM list_opening(q, t.tenant, opens_ms);
  IF line.place IS NOT NULL THEN q := save_line(q, line, opens_ms = 0 AND has_room(q, t)); END IF;
END $$;

-- Follows whatever may have changed when a tenant's first job can start.
CREATE FUNCTION review(INOUT q queues, tenant text) LANGUAGE plpgsql AS $$
DECLARE
  line lines := line_of(q, tenant);
BEGIN
  q := place_head(q, tenant_of(q, tenant), line);
  IF line.place IS NOT NULL THEN q := wake(q); END IF;
END $$;

-- For jobs that have just got their rows.
CREATE FUNCTION join_lines(INOUT q queues, placed jobs[]) LANGUAGE plpgsql AS $$
DECLARE
  line lines;
BEGIN
  FOR line IN
    SELECT DISTINCT ON (2) ranks_of(q), coalesce(tenant, id), place, turn, arrival, NULL FROM unnest(placed) ORDER BY 2, place
  LOOP
    IF tenant_in(line) IS NULL THEN
      q := save_line(q, line, true);
    ELSIF coalesce(line.place < (line_of(q, line.owner)).place, true) THEN
      q := place_head(q, tenant_of(q, line.owner), line);
    END IF;
  END LOOP;
END $$;

-- For a line whose first job has gone. `t` is null if that had no tenant.
CREATE FUNCTION advance_line(INOUT q queues, line lines, t tenants) LANGUAGE plpgsql AS $$
BEGIN
  SELECT place, turn, arrival INTO line.place, line.turn, line.arrival
  FROM first_of(t.tenant, line.place, int8send(list_of(q)), 1);
  IF NOT FOUND THEN DELETE FROM lines WHERE lane = line.lane AND owner = line.owner; END IF;
  IF t.tenant IS NOT NULL THEN q := place_head(q, t, line); END IF;
END $$;

-- For a job that has lost its row without running.
CREATE FUNCTION leave_line(INOUT q queues, job jobs) LANGUAGE plpgsql AS $$
DECLARE
  line lines := line_of(q, coalesce(job.tenant, job.id));
BEGIN
  IF line.place = job.place THEN
    q := advance_line(q, line, CASE WHEN job.tenant IS NOT NULL THEN tenant_of(q, job.tenant) END);
  END IF;
  IF job.tenant IS NOT NULL THEN q := review(q, job.tenant); END IF;
END $$;

CREATE FUNCTION soonest_openings(q queues, most int) RETURNS SETOF openings LANGUAGE sql STABLE AS $$
  SELECT * FROM openings WHERE queue = q.name AND at_ms > 0 ORDER BY at_ms LIMIT most
$$;

CREATE FUNCTION next_opening(q queues) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF NOT q.limits_tenants THEN RETURN 'Infinity'; END IF;
  RETURN coalesce((SELECT at_ms FROM soonest_openings(q, 1)), 'Infinity');
END $$;

-- Takes a step through the tenants whose time has come.
CREATE FUNCTION reopen(INOUT q queues) LANGUAGE plpgsql AS $$
DECLARE
  owner text;
BEGIN
  FOR owner IN SELECT tenant FROM soonest_openings(q, most_jobs()) WHERE at_ms <= now_ms() LOOP
    EXIT WHEN is_spent();
    DELETE FROM openings WHERE queue = q.name AND tenant = owner;
    q := review(q, owner);
    PERFORM spend(chore_bytes());
  END LOOP;
END $$;
