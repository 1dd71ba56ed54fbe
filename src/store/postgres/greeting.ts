// Checks the server behind a new connection, and makes the schema if there is none.
import type pg from 'pg';
import type { SyncedClock } from '../synced-clock.ts';
import { isNewer, isNotUtf8, isReadOnly, isTooOld } from './failures.ts';
import { FORMAT, migrationOf } from './schema.ts';
import type { Target } from './target.ts';

const OLDEST_POSTGRES = 14;

/** All as text, since an application's pool has its own type parsers. */
const ABOUT = `SELECT current_setting('server_version') AS version, current_setting('server_encoding') AS encoding,
  current_setting('transaction_read_only') AS read_only, to_regclass($1)::text AS marker`;

type About = Readonly<Record<'version' | 'encoding' | 'read_only' | 'marker', string>>;

export async function greet(client: pg.ClientBase, target: Target, clock: SyncedClock): Promise<void> {
  const marker = `${target.quotedSchema}.store_format`;
  const about = (await client.query<About>(ABOUT, [marker])).rows[0] as About;
  if (Number.parseInt(about.version, 10) < OLDEST_POSTGRES)
    throw isTooOld(target, about.version, OLDEST_POSTGRES);
  if (about.read_only === 'on') throw isReadOnly(target);
  if (about.encoding !== 'UTF8') throw isNotUtf8(target, about.encoding);
  // One message, so that a client that freezes holds nothing.
  if (!about.marker)
    await client.query(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ${await migrationOf(target.schema)}`);

  const heard = clock.timing();
  const { rows } = await client.query<Record<'format' | 'now', string>>(
    `SELECT version::text AS format, extract(epoch FROM clock_timestamp())::text AS now FROM ${marker}`,
  );
  const { format, now } = rows[0] ?? { format: 'unknown', now: '' };
  if (format !== String(FORMAT)) throw isNewer(target, format, FORMAT);
  heard(Math.floor(Number(now) * 1000));
}
