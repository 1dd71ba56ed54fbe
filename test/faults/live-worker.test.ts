// A worker that is slow, blocked or cut off is not dead.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { describe } from 'vitest';
import { DURABLE } from '../chaos/redis.mjs';
import { openDirectly } from '../chaos/sqlite.mjs';
import { gatedJob, recordingJob } from '../support/jobs.ts';
import { itemsOf, programPath, range, STORES, test, until } from './rig.ts';

/** What must not happen has no condition to wait on. This is twice what the recovery of a 2 s lease takes. */
const LONG_PAST_THE_LEASE_MS = 9000;
/** The lease, the 2 s that a lapsed one is given, and a look at either end. */
const PAST_THE_GRACE_MS = 6500;
const LEASE_MS = 2000;
const lease = `${LEASE_MS}ms`;

async function withRival(rig, url, input, options) {
  const client = await rig.client(url);
  await client.enqueue('Task', { name: 'one', ...input });
  const holder = rig.workerProcess(url, { lease, ...options });
  await until(() => holder.notes('start').length === 1);
  // A job may block before the thread that renews leases has loaded, which on a busy machine outlasts this lease.
  const lapsesAtMs = holder.notes('start')[0].atMs + LEASE_MS;
  await until(async () => Date.now() > lapsesAtMs && (await client.workers()).length === 1);
  const { job, ran } = recordingJob({ name: 'Task' });
  await rig.worker(client, { jobs: [job], lease });
  return { holder, stolen: ran };
}

/** Each worker holds one job, and has a free slot for another's. */
async function busyWorkers(rig, url, count) {
  const gated = gatedJob();
  const workers = [];
  for (const input of range(count)) {
    const client = await rig.client(url);
    await client.enqueue(gated.job, input, { queue: `own${input}` });
    workers.push(await rig.worker(client, { jobs: [gated.job], queues: [`own${input}`], lease }));
  }
  await until(() => gated.running.size === count);
  return { ...gated, workers };
}

async function finishUndisturbed(expect, { workers, started, running, finish }) {
  await sleep(LONG_PAST_THE_LEASE_MS / 2);
  expect(started).toHaveLength(workers.length);
  expect([...running.values()].filter(({ signal }) => signal.aborted)).toEqual([]);
  for (const input of running.keys()) finish(input);
  await until(() => workers.every(({ heard }) => heard.completed.length === 1));
}

describe.concurrent.each(STORES)('%s', (kind) => {
  test('a job that takes many leases runs once', async ({ rig, expect }) => {
    const { holder, stolen } = await withRival(rig, await rig.store(kind), { ms: LONG_PAST_THE_LEASE_MS });
    await until(() => holder.notes('completed').length === 1);
    expect(stolen).toEqual([]);
  });

  test('a handler that blocks the event loop past the lease runs once', async ({ rig, expect }) => {
    const blockUntilFile = join(rig.folder(), 'go');
    const { holder, stolen } = await withRival(rig, await rig.store(kind), { blockUntilFile });
    await sleep(LONG_PAST_THE_LEASE_MS);
    writeFileSync(blockUntilFile, '');
    await until(() => holder.notes('completed').length === 1);
    expect(stolen).toEqual([]);
    expect(holder.notes('error')).toEqual([]);
    holder.kill('SIGTERM');
    expect(await holder.exited).toBe(0);
  });

  test('a process that stays blocked loses its job after maxBlock', async ({ rig, expect }) => {
    const blockUntilFile = join(rig.folder(), 'never');
    const { holder, stolen } = await withRival(
      rig,
      await rig.store(kind),
      { blockUntilFile },
      { maxBlock: '7s' },
    );
    await until(() => stolen.length === 1);
    expect(Date.now() - holder.notes('start')[0].atMs).toBeGreaterThan(7000);
  });
});

describe.concurrent("no worker takes another's jobs", () => {
  test('after Redis was down for longer than the lease', async ({ rig, expect }) => {
    const server = await rig.redis(...DURABLE);
    const busy = await busyWorkers(rig, server.url, 3);
    await server.kill();
    await sleep(3000);
    await server.restart();
    // A newcomer has seen no outage, and finds every lease lapsed.
    await rig.worker(await rig.client(server.url), { jobs: [], queues: ['elsewhere'], lease });
    await finishUndisturbed(expect, busy);
  });

  test('after SQLite was locked for longer than the lease', async ({ rig, expect }) => {
    const url = await rig.store('SQLite');
    const busy = await busyWorkers(rig, url, 4);
    const db = openDirectly(url);
    db.exec('BEGIN IMMEDIATE');
    await sleep(PAST_THE_GRACE_MS);
    db.close();
    await finishUndisturbed(expect, busy);
  });

  test('after Redis answered reads and refused writes for longer than the lease', async ({ rig, expect }) => {
    const server = await rig.redis();
    const busy = await busyWorkers(rig, server.url, 4);
    await server.call('config', 'set', 'min-replicas-to-write', 1);
    await sleep(PAST_THE_GRACE_MS);
    await server.call('config', 'set', 'min-replicas-to-write', 0);
    await finishUndisturbed(expect, busy);
  });
});

test.concurrent('a bundled worker warns once that it has no lease thread, and works', async ({
  rig,
  expect,
}) => {
  const outfile = join(rig.folder(), 'bundle.cjs');
  const bundling = { bundle: true, platform: 'node', logLevel: 'silent', external: ['@aws-sdk/*'] };
  await build({ ...bundling, entryPoints: [programPath('worker')], outfile });
  const url = await rig.store('Redis');
  await (await rig.client(url)).enqueueMany('Task', itemsOf([{ name: 'a' }, { name: 'b' }]));
  const worker = rig.process(outfile, { url, work: { untilEmpty: true } });
  expect(await worker.exited).toBe(0);
  expect(worker.names('end')).toEqual(['a', 'b']);
  expect(worker.notes('log').filter(({ message }) => /keep fairturn external/.test(message))).toHaveLength(1);
});
