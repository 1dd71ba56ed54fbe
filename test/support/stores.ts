// The stores that the conformance suite runs over.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openClient } from './clients.ts';
import { asUser, documentedAcl } from './documented-acl.ts';
import { IS_THOROUGH } from './effort.ts';
import { postgresUrl } from './postgres.ts';
import { sharedCluster, sharedServer, startRedis } from './redis-server.ts';
import { scratchFolder } from './scratch.ts';
import { startLenientSqs } from './sqs.ts';

/** `create` gives the URL of an empty store. `lacks` names what it doesn't support. */
export const sqlite = {
  name: 'SQLite',
  lacks: [],
  create: async () => `sqlite:${join(scratchFolder(), 'jobs.db')}`,
};
export const redis = { name: 'Redis', lacks: [], create: async () => (await startRedis()).url };
export const postgres = { name: 'Postgres', lacks: [], create: async () => postgresUrl() };
export const sqs = {
  name: 'SQS',
  lacks: [
    'dynamic queues',
    'lookup by id',
    'listings',
    'pause',
    'limits',
    'unique jobs',
    'blocked jobs',
    'flows',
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

/** Scripts and the waker pass over some refusals, so it also checks that Redis has logged none. */
const acl = {
  name: 'Redis with the documented ACL',
  lacks: [],
  async create() {
    const server = await startRedis();
    const { args, userInfo } = documentedAcl();
    await server.redis.acl(...args);
    onTestFinished(async () => expect(await server.redis.acl('LOG')).toEqual([]));
    return asUser(server.url, userInfo);
  },
};

/** A cluster takes seconds to form, so a file's tests share one, each under a prefix of its own. */
const cluster = {
  name: 'Redis Cluster',
  lacks: [],
  prepare() {
    const shared = sharedCluster();
    this.create = async () => `${shared().url}?prefix=${randomUUID()}:`;
  },
};

/** Starting a server and loading its scripts costs more than most tests, so a file's tests share one, each in a database. */
const sharedRedis = {
  ...redis,
  prepare() {
    const shared = sharedServer();
    let database = 0;
    this.create = async () => `${shared().url}/${database++}`;
  },
};

const BY_NAME = { sqlite, redis: sharedRedis, postgres, sqs, cluster, acl };
const STORES = (process.env.FAIRTURN_TEST_STORES || 'sqlite,redis,postgres,sqs').split(',').map((name) => {
  if (Object.hasOwn(BY_NAME, name)) return BY_NAME[name];
  throw new Error(`FAIRTURN_TEST_STORES names "${name}". Choose from: ${Object.keys(BY_NAME).join(', ')}.`);
});

/** For slow tests of what lies above the seam. A thorough run has them on every store that does everything. */
export const usuallyOn = (store) => (IS_THOROUGH ? [sqlite, redis, postgres] : [store]);

/** The options of a test that makes thousands of calls, one after another. */
export const LONG = { timeout: 180_000 };

/**
 * Declares the same tests for every store. `conforms(title, needs, body, options?)` runs `body` with a client on an
 * empty store, or skips it, saying which of `needs` the store lacks.
 */
export function forEachStore(declare) {
  describe.each(STORES)('$name', (store) => {
    store.prepare?.();
    declare((title, needs, body, options = {}) => {
      const lacking = needs.filter((feature) => store.lacks.includes(feature));
      if (lacking.length > 0) return test.skip(`${title} [not supported: ${lacking.join(', ')}]`);
      return test(title, options, async () => {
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
