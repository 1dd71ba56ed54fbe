// One clock for all stores, which moves only when a test says so. Redis's keys still expire by the real one.
import { SCRIPTS } from '../../dist/store/redis/scripts.generated.js';
import { migrationOf } from '../../dist/store/postgres/schema.js';
import { schemaIn } from '../support/postgres.ts';

export const TIME_KEY = 'virtual-time';

const ASKS_TIME = "redis.call('TIME')";
if (!SCRIPTS.exchange.includes(ASKS_TIME)) throw new Error(`The scripts no longer use ${ASKS_TIME}.`);
for (const [name, script] of Object.entries(SCRIPTS))
  SCRIPTS[name] = script.replaceAll(ASKS_TIME, `{ 0, redis.call('GET', '${TIME_KEY}') * 1000 }`);

/** Makes the store if need be, with a clock that is a sequence, and removes whatever it holds. */
export async function emptyPostgres(postgres) {
  const schema = schemaIn(postgres.url);
  const run = async (text) => [await postgres.connection.query(text)].flat().at(-1).rows;
  postgres.tables ??= await run(`${await migrationOf(schema)}
    CREATE SEQUENCE ${schema}.virtual_time;
    CREATE OR REPLACE FUNCTION ${schema}.clock_ms() RETURNS float8 LANGUAGE sql AS $$ SELECT last_value FROM ${schema}.virtual_time $$;
    SELECT tablename FROM pg_tables WHERE schemaname = '${schema}' AND tablename NOT IN ('store_format', 'totals', 'inbox_floor')`);
  const deletions = postgres.tables.map(({ tablename }) => `DELETE FROM ${schema}.${tablename};`);
  await run(`${deletions.join(' ')} UPDATE ${schema}.totals SET total = 0`);
}

export async function virtualClock(redis, { url, connection }) {
  let nowMs = Date.now();
  const clock = {
    now: () => nowMs,
    after: () => () => {},
    advance: (ms) =>
      Promise.all([
        redis.set(TIME_KEY, (nowMs += ms)),
        connection.query(`SELECT setval('${schemaIn(url)}.virtual_time', ${nowMs})`),
      ]),
  };
  await clock.advance(0);
  return clock;
}
