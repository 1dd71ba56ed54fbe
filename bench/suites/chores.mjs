// Chores hold up no work, and cost only what is due.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob } from '../../dist/index.js';
import { fill, idleCpu, millisecondsOf, withClient } from '../lib/clients.mjs';
import { countdown } from '../lib/countdown.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, printTable, times } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const STORES = { Redis: withRedis, SQLite: withSqlite };
const IDLE_MS = 3000;
const noop = defineJob({ name: 'Job', queue: 'other', run() {} });

const inStore = (withStore, use) =>
  withStore((store) => withClient(store.url, {}, (client) => use(client, store)));

/** From the call that starts a worker to the start of a job that was waiting. */
async function timeFirstJob(client, options) {
  const first = countdown(1);
  const urgent = defineJob({ name: 'Urgent', run: first.tick });
  await client.enqueue(urgent, null);
  const timing = millisecondsOf(() => first.done);
  const starting = client.work({ jobs: [urgent, noop], queues: ['default'], ...options });
  const [ms, worker] = await Promise.all([timing, starting]);
  await worker.stop();
  return { ms };
}

const overdue = (count) => (withStore) =>
  inStore(withStore, async (client) => {
    await fill(client, count, () => ({ queue: 'other', delay: '50ms' }));
    await sleep(100);
    return timeFirstJob(client);
  });

const dueSchedules = (count) => (withStore) =>
  inStore(withStore, async (client) => {
    const schedules = Array.from({ length: count }, (_, input) => ({ job: noop, input, every: '2s' }));
    const earlier = await client.work({ jobs: [noop], queues: ['default'], schedules });
    while ((await client.schedules()).length < count) await sleep(100);
    await earlier.stop();
    await sleep(2000);
    return timeFirstJob(client, { schedules });
  });

const fallingDue = (workers) => (withStore) =>
  inStore(withStore, async (client) => {
    const at = new Date(Date.now() + 2500);
    await fill(client, 20_000, () => ({ queue: 'other', at }));
    for (let n = 0; n < workers; n++) await client.work({ jobs: [noop], queues: ['default'] });
    while ((await client.queue('other').stats()).waiting < 20_000) await sleep(20);
    return { ms: Date.now() - at };
  });

const idleAmong = (queues) => (withStore) =>
  inStore(withStore, async (client, { redis }) => {
    for (let n = 0; n < queues; n++) await client.queue(`queue${n}`).configure({ dynamic: true });
    await client.work({ jobs: [noop], queues: ['default'] });
    return { ms: await idleCpu(redis, IDLE_MS) };
  });

const cappedAt = (tenantConcurrency) => (withStore) =>
  inStore(withStore, async (client) => {
    await client.queue('default').configure({ dynamic: true, tenantConcurrency });
    await fill(client, 10_000, () => ({ tenant: 'a' }));
    const all = countdown(10_000);
    const jobs = [defineJob({ name: 'Job', run: all.tick })];
    return { ms: await millisecondsOf(() => Promise.all([client.work({ jobs }), all.done])) };
  });

const CASES = [
  ['First job, with a million overdue', 'none', overdue(1_000_000), overdue(0), 1],
  ['First job, with 5,000 schedules due', 'one', dueSchedules(5000), dueSchedules(1), 1],
  ['Moving 20,000 due jobs, with 8 workers', 'one', fallingDue(8), fallingDue(1)],
  ["An idle worker's CPU each second, among 10,000 queues", '10', idleAmong(10_000), idleAmong(10), 1],
  ['Draining 10,000 jobs under a cap of 100,000', 'a cap of 10', cappedAt(100_000), cappedAt(10)],
];

export default async function run() {
  for (const [name, withStore] of Object.entries(STORES)) {
    const rows = [];
    for (const [label, against, large, small, rounds] of CASES) {
      const { of, ratio } = await compare(
        { large: () => large(withStore), small: () => small(withStore) },
        rounds,
      );
      const ms = ['large', 'small'].map((size) => of(size, 'ms').toFixed(1));
      rows.push([label, against, ...ms, times(ratio('large', 'small', 'ms'))]);
    }
    printTable(`Chores on ${name}`, ['', 'against', 'ms', 'baseline ms', 'ratio'], rows);
  }
}
