import { FairturnError } from '../support/errors.ts';
import { redisScheme } from './redis/scheme.ts';
import type { Store, StoreContext, StoreOptions } from './store.ts';

const FORMS =
  'sqlite:PATH, redis://HOST:PORT, rediss://, redis+sentinel://HOST:PORT/MASTER, redis+cluster://HOST:PORT, ' +
  'unix:///PATH, postgres://USER@HOST/DATABASE or sqs://REGION';

function schemeOf(url: string): string | undefined {
  return /^([a-z][a-z\d+-]*):/i.exec(url)?.[1]?.toLowerCase();
}

export function isRedisUrl(url: string): boolean {
  return redisScheme(schemeOf(url) ?? '') !== undefined;
}

/** Loads only the driver that the URL asks for. */
export async function openStore(url: string, options: StoreOptions, context: StoreContext): Promise<Store> {
  if (isRedisUrl(url)) return (await import('./redis/redis-store.ts')).openRedisStore(url, options, context);
  const scheme = schemeOf(url);
  switch (scheme) {
    case 'sqlite':
      return (await import('./sqlite/sqlite-store.ts')).openSqliteStore(url, options, context);
    case 'postgres':
    case 'postgresql':
      return (await import('./postgres/postgres-store.ts')).openPostgresStore(url, options, context);
    case 'sqs':
      return (await import('./sqs/sqs-store.ts')).openSqsStore(url, options, context);
    default: {
      // Only the scheme is repeated, because the rest may hold a password.
      const problem = scheme ? `"${scheme}:" is not a kind of store` : 'The store URL has no scheme';
      throw new FairturnError('INVALID_OPTION', `${problem}. Use ${FORMS}.`);
    }
  }
}
