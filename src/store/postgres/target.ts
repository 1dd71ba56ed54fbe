// Which server a store is on, and how to reach it.
import type pg from 'pg';
import { FairturnError } from '../../support/errors.ts';
import { isRecord } from '../../support/objects.ts';
import { invalidOption } from '../../support/options.ts';
import type { StoreOptions } from '../store.ts';
import { quoted, schemaOf } from './schema.ts';

export interface Target {
  /** With no password. */
  readonly url: string;
  readonly schema: string;
  /** The same, as SQL names it. */
  readonly quotedSchema: string;
  readonly config: pg.PoolConfig;
  /** The application's own. */
  readonly pool: pg.Pool | undefined;
  readonly Pool: typeof pg.Pool;
}

/** With its `catch`, a bundler lets this import go unresolved for those who don't use Postgres. */
async function loadDriver(): Promise<typeof pg> {
  const driver = await import('pg').catch((cause: unknown) => {
    const message = 'Postgres needs the pg package, which could not be loaded. Run: npm install pg';
    throw new FairturnError('UNSUPPORTED', message, { cause });
  });
  return driver.default;
}

/** The driver's own message may repeat the password. */
function badUrl(problem: string): FairturnError {
  return invalidOption(
    'connect',
    `${problem} Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ / ? # % in the password ` +
      'percent-encoded.',
  );
}

function urlOf(driver: typeof pg, config: pg.PoolConfig, schema: string): string {
  let client: pg.Client;
  try {
    client = new driver.Client(config);
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    if (path)
      throw invalidOption('connect', `the URL names the file ${path}, which can't be read (${code}).`);
    throw badUrl('the Postgres URL cannot be read.');
  }
  const { user = '', host, port, database = '' } = client;
  const place = host.includes(':') ? `[${host.replace(/[[\]]/g, '')}]` : encodeURIComponent(host);
  const query = schema === schemaOf('', undefined) ? '' : `?schema=${encodeURIComponent(schema)}`;
  return `postgres://${user && `${encodeURIComponent(user)}@`}${place}:${port}/${encodeURIComponent(database)}${query}`;
}

export async function targetOf(url: string, options: StoreOptions): Promise<Target> {
  // The rest of a password would be taken for the database, and shown.
  if (/^[^/]*\/\/[^/?#]*[/?#].*@/s.test(url)) throw badUrl('the Postgres URL has an @ after its host.');
  const driver = await loadDriver();
  const schema = schemaOf(url, options.schema);
  const pool = options.postgres as pg.Pool | undefined;
  // A pool hides its password from a spread.
  const config = (options.postgresConfig as pg.PoolConfig | undefined) ?? {
    fallback_application_name: 'fairturn',
    ...(pool ? { ...pool.options, password: pool.options.password } : { connectionString: url }),
  };
  const Pool = (pool?.constructor as typeof pg.Pool | undefined) ?? driver.Pool;
  return { url: urlOf(driver, config, schema), schema, quotedSchema: quoted(schema), config, pool, Pool };
}

/** As plain data, if a thread can connect with that. */
export function configForThread({ config }: Target): pg.PoolConfig | undefined {
  const {
    log,
    Client,
    Promise: _,
    types,
    onConnect,
    verify,
    ssl,
    ...needed
  } = config as Record<string, unknown>;
  try {
    // A pool hides its private key from a copy, too.
    const tls = isRecord(ssl) ? { ...ssl, key: ssl.key } : ssl;
    return structuredClone({ ...needed, ssl: tls }) as pg.PoolConfig;
  } catch {
    return undefined;
  }
}
