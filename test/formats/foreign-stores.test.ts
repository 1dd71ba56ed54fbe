// A store that this code can't read is refused by name, and left as it was.
import { copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'fairturn';
import { expect, test } from 'vitest';
import { openDirectly } from '../chaos/sqlite.mjs';
import { openClient } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';
import { scratchFolder } from '../support/scratch.ts';

const OURS = join(import.meta.dirname, '../fixtures/stores/format-1.sqlite');
const NEWER = /storage format 999.*Upgrade fairturn/;
const NOT_OURS = /is not a fairturn database/;

function alter(path, sql) {
  const db = openDirectly(`sqlite:${path}`);
  db.exec(sql);
  db.close();
}

function writeNewer(path) {
  copyFileSync(OURS, path);
  alter(path, 'PRAGMA user_version = 999');
}

test.for([
  ['a newer store', NEWER, writeNewer],
  ["another program's database", NOT_OURS, (path) => alter(path, 'CREATE TABLE jobs (title TEXT)')],
  [
    'an empty database that another program has marked',
    NOT_OURS,
    (path) => alter(path, 'PRAGMA application_id = 7'),
  ],
  ['a text file', NOT_OURS, (path) => writeFileSync(path, 'name,queue\n'.repeat(100))],
  ['half a store', /is damaged/, (path) => writeFileSync(path, readFileSync(OURS).subarray(0, 20_000))],
])('SQLite: %s', async ([, reason, write]) => {
  const path = join(scratchFolder(), 'jobs.db');
  write(path);
  const before = readFileSync(path);
  const error = await connect({ url: `sqlite:${path}`, queues: { q: { dynamic: true } } }).catch(
    (thrown) => thrown,
  );
  expect(error).toMatchObject({ code: 'STORE_FORMAT', message: expect.stringMatching(reason) });
  expect(error.message).toContain(path);
  expect(readFileSync(path).equals(before)).toBe(true);
  expect(statSync(`${path}-wal`, { throwIfNoEntry: false })?.size ?? 0).toBe(0);
});

test('Redis: a newer store', async () => {
  const { url, redis } = await startRedis();
  await redis.set('fairturn:format', '999');
  await redis.lpush('queue:default', '{"class":"Record","args":[]}');
  const writes = async () => (await redis.info('persistence')).match(/rdb_changes_since_last_save:(\d+)/)[1];
  const before = await writes();

  const client = await openClient(url, { queues: { default: { dynamic: true } } });
  const { job } = recordingJob();
  for (const call of [() => client.enqueue(job), () => client.queues(), () => client.work({ jobs: [job] })]) {
    const error = await call().catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'STORE_FORMAT', message: expect.stringMatching(NEWER) });
    expect(error.message).toContain(url);
  }
  expect(await writes()).toBe(before);
});
