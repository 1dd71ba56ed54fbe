// The stores that the conformance suite runs over.
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { openClient } from './clients.ts';
import { startRedis } from './redis-server.ts';
import { scratchFolder } from './scratch.ts';
import { startLenientSqs } from './sqs.ts';

/** `create` gives the URL of an empty store. `lacks` names what it doesn't support. */
export const sqlite = {
  name: 'SQLite',
  lacks: [],
  create: async () => `sqlite:${join(scratchFolder(), 'jobs.db')}`,
};
export const redis = { name: 'Redis', lacks: [], create: async () => (await startRedis()).url };
export const sqs = {
  name: 'SQS',
  lacks: [
    'dynamic queues',
    'lookup by id',
    'listings',
    'pause',
    'limits',
    'unique jobs',
    'cancel',
    'results',
    'progress',
    'recurring jobs',
    'long delays',
    'exact counts',
    'exact order',
    'short leases',
    'sub-second delays',
    'worker roster',
  ],
  create: async () => (await startLenientSqs()).url,
};

const STORES = [sqlite, redis, sqs];

/**
 * Declares the same tests for every store. `conforms(title, needs, body)` runs `body` with a client on an
 * empty store, or skips it, saying which of `needs` the store lacks.
 */
export function forEachStore(declare) {
  describe.each(STORES)('$name', (store) => {
    declare((title, needs, body) => {
      const lacking = needs.filter((feature) => store.lacks.includes(feature));
      if (lacking.length > 0) return test.skip(`${title} [not supported: ${lacking.join(', ')}]`);
      return test(title, async () => {
        const url = await store.create();
        await body({
          url,
          store,
          client: await openClient(url),
          open: (options) => openClient(url, options),
        });
      });
    });
  });
}
