-- Adds up and reads the sums of store/history.ts. The twin of store/sqlite/history.ts.

CREATE FUNCTION add_tallies(tallies jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  t record;
BEGIN
  FOR t IN
    SELECT * FROM jsonb_to_recordset(tallies) AS tally(
      "spanMs" bigint, "fromMs" bigint, series text, room int,
      completed bigint, failed bigint, dead bigint, "waitedMs" float8, "ranMs" float8
    )
  LOOP
    UPDATE history SET completed = completed + t.completed, failed = failed + t.failed, dead = dead + t.dead,
      waited_ms = waited_ms + t."waitedMs", ran_ms = ran_ms + t."ranMs"
    WHERE span_ms = t."spanMs" AND from_ms = t."fromMs" AND series = t.series;
    CONTINUE WHEN FOUND;
    INSERT INTO history SELECT t."spanMs", t."fromMs", t.series, t.completed, t.failed, t.dead, t."waitedMs", t."ranMs"
    WHERE NOT EXISTS (SELECT FROM history WHERE span_ms = t."spanMs" AND from_ms = t."fromMs" OFFSET t.room - 1);
  END LOOP;
END $$;

-- A look-up for each bucket, since a range would pass over every other series.
CREATE FUNCTION call_history(request jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  length_ms bigint := request -> 'spanMs';
BEGIN
  RETURN to_json(ARRAY(
    SELECT json_build_object(
      'fromMs', start, 'completed', completed, 'failed', failed, 'dead', dead, 'waitedMs', waited_ms, 'ranMs', ran_ms
    )
    FROM generate_series((request -> 'fromMs')::bigint, (request -> 'toMs')::bigint - length_ms, length_ms) start,
      LATERAL (SELECT * FROM history WHERE span_ms = length_ms AND from_ms = start AND series = request ->> 'series' LIMIT 1) sums
  ));
END $$;

-- Says whether there may be more.
CREATE FUNCTION forget_history(spans jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  expired tid[] := ARRAY(
    SELECT ctid FROM jsonb_to_recordset(spans) AS kept("spanMs" bigint, "keptMs" bigint),
      LATERAL (
        SELECT ctid FROM history WHERE span_ms = "spanMs" AND from_ms < now_ms()::bigint - "keptMs" - "spanMs" LIMIT most_jobs()
      ) oldest
  );
BEGIN
  DELETE FROM history WHERE ctid = ANY (expired);
  RETURN cardinality(expired) >= most_jobs();
END $$;
