-- The second half of an exchange: walks the plan, and leases what it takes.

CREATE TYPE walked AS (supplies supply[], is_dry boolean);

-- The twin of scheduling/walk.ts.
CREATE FUNCTION walk(plan jsonb, taker claimant) RETURNS walked LANGUAGE plpgsql AS $$
DECLARE
  all_slots int := plan -> 'slots';
  slots int := all_slots;
  shared int := plan -> 'shared';
  -- These four have an entry for each queue that was reached.
  names text[] := '{}';
  supplies supply[] := '{}';
  taken int[] := '{}';
  is_passed boolean[] := '{}';
  is_dry boolean := true;
  tier jsonb;
  round text[];
  next_round text[];
  name text;
  visit int;
  s supply;
  rotates boolean;
  reserved int;
  wanted int;
  given int;
BEGIN
  <<tiers>>
  FOR tier_number IN 0 .. jsonb_array_length(plan -> 'tiers') - 1 LOOP
    tier := plan -> 'tiers' -> tier_number;
    round := texts_in(tier -> 'queues');
    WHILE cardinality(round) > 0 LOOP
      next_round := '{}';
      -- A queue that is left alone in a rotation may as well give all its jobs at once.
      rotates := (tier -> 'rotate')::boolean AND cardinality(round) > 1;
      FOREACH name IN ARRAY round LOOP
        EXIT tiers WHEN slots = 0;
        visit := array_position(names, name);
        IF visit IS NULL THEN
          visit := cardinality(names) + 1;
          names[visit] := name;
          supplies[visit] := supply_of(name);
          taken[visit] := 0;
        END IF;
        CONTINUE WHEN is_passed[visit];
        s := supplies[visit];

        reserved := greatest(0, (plan -> 'limits' -> name -> 'reserved')::int - taken[visit]);
        wanted := least(
          slots, reserved + shared, (plan -> 'limits' -> name -> 'most')::int - taken[visit], CASE WHEN rotates THEN 1 END
        );
        given := greatest(0, least(wanted, s.most - taken[visit]));
        IF given > 0 AND NOT is_certain(s.q, all_slots) THEN
          s := pull(s, given, taker);
          supplies[visit] := s;
          given := cardinality(s.leased) - taken[visit];
        END IF;
        taken[visit] := taken[visit] + given;
        slots := slots - given;
        shared := shared - greatest(0, given - reserved);
        IF given < wanted AND s.ending = 'unready' THEN
          is_dry := false;
          EXIT tiers;
        END IF;
        is_passed[visit] := given = 0 OR NOT rotates;
        IF NOT is_passed[visit] THEN next_round := next_round || name; END IF;
      END LOOP;
      round := next_round;
    END LOOP;
  END LOOP;

  FOR n IN 1 .. cardinality(names) LOOP
    IF taken[n] > cardinality((supplies[n]).leased) THEN supplies[n] := take_front(supplies[n], taken[n], taker); END IF;
  END LOOP;
  RETURN ROW(supplies, is_dry AND slots > 0);
END $$;

-- Gives an offer for each queue that was reached.
CREATE FUNCTION claim(plan jsonb, taker claimant, OUT offers json[], OUT is_dry boolean, OUT has_leases boolean)
LANGUAGE plpgsql AS $$
DECLARE
  result walked := walk(plan, taker);
  s supply;
  q queues;
  leases json;
  ids text[];
BEGIN
  offers := '{}';
  is_dry := result.is_dry;
  has_leases := false;
  FOREACH s IN ARRAY result.supplies LOOP
    q := s.q;
    leases := NULL;
    IF cardinality(s.leased) > 0 THEN
      has_leases := true;
      SELECT json_agg(ARRAY[id, payload]), array_agg(id) INTO leases, ids FROM unnest(s.leased) address, jobs WHERE ctid = address;
      PERFORM tell_watchers(ids);
      IF q.settings ? 'rate' THEN
        PERFORM spend_from(queue_window(q, 'rate'), cardinality(s.leased));
        IF q.ranked + q.listed > 0 THEN
          s.retry_at_ms := coalesce(nullif(opens_at(queue_window(q, 'rate'), 1), 0), s.retry_at_ms);
        END IF;
      END IF;
    END IF;
    IF s.was_changed OR (is_dry AND NOT q.has_sleepers) THEN
      q.has_sleepers := q.has_sleepers OR is_dry;
      PERFORM save_queue(q);
    END IF;
    offers := offers || json_build_object(
      'queue', q.name,
      'end', s.ending,
      'retryInMs', CASE WHEN s.retry_at_ms < 'Infinity' THEN greatest(0, s.retry_at_ms - now_ms()) END,
      'leases', leases
    );
  END LOOP;
END $$;
