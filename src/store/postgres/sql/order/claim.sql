-- The second half of an exchange: walks the plan, and leases what it takes.

-- Ends the walk's visit to a queue, and gives what the queue offers.
CREATE FUNCTION offer_from(s supply, is_dry boolean) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
  q queues := s.q;
BEGIN
  IF s.taken > 0 AND q.settings ? 'rate' THEN
    PERFORM spend_from(queue_window(q, 'rate'), s.taken);
    IF q.ranked + q.listed > 0 THEN s.retry_at_ms := coalesce(nullif(opens_at(queue_window(q, 'rate'), 1), 0), s.retry_at_ms); END IF;
  END IF;
  IF s.was_changed OR (is_dry AND NOT q.has_sleepers) THEN
    q.has_sleepers := q.has_sleepers OR is_dry;
    PERFORM save_queue(q);
  END IF;
  RETURN json_build_object(
    'queue', q.name, 'end', s.ending, 'retryInMs', CASE WHEN s.retry_at_ms < 'Infinity' THEN greatest(0, s.retry_at_ms - now_ms()) END
  );
END $$;

-- The twin of scheduling/walk.ts. `unsaved` is a queue that the caller has changed, and is saved here. Each entry of
-- `takes` has the number of an offer, from 1, and some of its leases.
CREATE FUNCTION claim(plan jsonb, taker claimant, unsaved queues, OUT offers json[], OUT takes json[], OUT is_dry boolean)
LANGUAGE plpgsql AS $$
DECLARE
  all_slots int := plan -> 'slots';
  slots int := all_slots;
  shared bigint := plan -> 'shared';
  -- These four have an entry for each queue that was reached.
  names text[] := '{}';
  supplies supply[] := '{}';
  taken int[] := '{}';
  is_passed boolean[] := '{}';
  tier jsonb;
  round text[];
  next_round text[];
  name text;
  visit int;
  s supply;
  rotates boolean;
  reserved bigint;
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
          supplies[visit] := CASE WHEN name = unsaved.name THEN supply_of(unsaved, true) ELSE supply_of(queue_named(name), false) END;
          taken[visit] := 0;
        END IF;
        CONTINUE WHEN is_passed[visit];
        s := supplies[visit];

        reserved := greatest(0, (plan -> 'limits' -> name -> 'reserved')::bigint - taken[visit]);
        wanted := least(
          slots, reserved + shared, (plan -> 'limits' -> name -> 'most')::bigint - taken[visit], CASE WHEN rotates THEN 1 END
        );
        given := greatest(0, least(wanted, s.most - taken[visit]));
        IF given > 0 AND NOT is_certain(s.q, all_slots) THEN
          s := pull(s, given, taker);
          takes := array_append(takes, json_build_array(visit, s.leases));
          s.leases := NULL;
          supplies[visit] := s;
          given := s.taken - taken[visit];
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

  is_dry := coalesce(is_dry, slots > 0);
  FOR n IN 1 .. cardinality(names) LOOP
    s := supplies[n];
    IF taken[n] > s.taken THEN
      s := take_front(s, taken[n], taker);
      takes := array_append(takes, json_build_array(n, s.leases));
    END IF;
    offers[n] := offer_from(s, is_dry);
  END LOOP;
  IF unsaved.name IS NOT NULL AND unsaved.name <> ALL (names) THEN PERFORM save_queue(unsaved); END IF;
END $$;
