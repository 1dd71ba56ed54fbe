import { readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { connect } from 'fairturn';
import { afterEach, expect, test, vi } from 'vitest';
import { Database } from '../../dist/store/sqlite/database.js';
import { unusedPort } from '../chaos/children.mjs';
import { openClient } from '../support/clients.ts';
import { startRedis } from '../support/redis-server.ts';
import { expectRefusal } from '../support/refusals.ts';
import { scratchFolder } from '../support/scratch.ts';

afterEach(() => vi.unstubAllEnvs());

test('opens url, else FAIRTURN_URL, and shows an absolute path', async () => {
  const [given, inherited] = ['given.db', 'inherited.db'].map((name) => join(scratchFolder(), name));
  vi.stubEnv('FAIRTURN_URL', `sqlite:${inherited}`);
  expect((await openClient(`sqlite:${relative('.', given)}`)).url).toBe(`sqlite:${given}`);
  expect((await openClient(undefined)).url).toBe(`sqlite:${inherited}`);
});

test('has no default store in production', async () => {
  vi.stubEnv('NODE_ENV', 'production');
  await expectRefusal(() => connect(), 'set FAIRTURN_URL');
});

test('waits for no server until the first call, which says what it cannot reach without the password', async () => {
  const address = `127.0.0.1:${await unusedPort()}`;
  const client = await openClient(`redis://app:secret@${address}/2`, { timeout: '200ms' });
  expect(client.url).toBe(`redis://app@${address}/2`);
  await expectRefusal(() => client.queues(), `Cannot reach ${client.url}`, 'STORE_UNAVAILABLE');
});

test('puts prefix before every Redis key', async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url, {
    prefix: 'app:',
    queues: { ranked: { dynamic: true, tenantConcurrency: 1 } },
  });
  await client.enqueueMany('Any', [{}, { queue: 'ranked', tenant: 'a', unique: 'key' }, { delay: '1h' }]);
  const keys = await redis.keys('*');
  expect(keys).toEqual(
    expect.arrayContaining(['app:queue:default', 'app:dynamic_queue:ranked', 'app:dynamic_queues']),
  );
  expect(keys.filter((key) => !key.startsWith('app:'))).toEqual([]);
});

test("leaves a file that isn't its database as it is", async () => {
  const [text, foreign] = ['notes.txt', 'shop.db'].map((name) => join(scratchFolder(), name));
  writeFileSync(text, 'Not a database.\n'.repeat(20));
  const db = await Database.open(foreign, 1000);
  db.exec('CREATE TABLE orders (id)');
  await db.close();
  for (const path of [text, foreign]) {
    const bytes = readFileSync(path);
    await expectRefusal(
      () => connect({ url: `sqlite:${path}` }),
      'is not a fairturn database',
      'STORE_FORMAT',
    );
    expect(readFileSync(path).equals(bytes)).toBe(true);
  }
});

test('names a folder that is missing', async () => {
  const url = `sqlite:${join(scratchFolder(), 'missing', 'jobs.db')}`;
  await expectRefusal(() => connect({ url }), 'Check that its folder exists', 'STORE_REFUSED');
});

test.each([
  [{ url: 'sqlite::memory:', timout: '1s' }, 'Did you mean "timeout"?'],
  [{ url: 'mysql://127.0.0.1' }, '"mysql:" is not a kind of store'],
  [{ url: 'jobs.db' }, 'Use sqlite:PATH'],
  ['sqlite::memory:', 'Write connect({ url })'],
])('refuses %o', (options, said) => expectRefusal(() => connect(options), said));
