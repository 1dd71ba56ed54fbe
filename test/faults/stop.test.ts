// Each process here must exit by itself, which it can't while a timer or a socket is left.
import { describe } from 'vitest';
import { openDirectly } from '../chaos/sqlite.mjs';
import { gatedJob } from '../support/jobs.ts';
import { itemsOf, STORES, test, timed, until } from './rig.ts';

/** The deadline, the 750 ms that a stop may spend handing jobs back, and room for a busy machine. */
const LATEST_MS = 1000 + 750 + 750;
const stop = { timeout: '1s' };

async function busyProcess(rig, url) {
  const inputs = ['a', 'b'].map((name) => ({ name, untilAborted: true }));
  const ids = await (await rig.client(url)).enqueueMany('Task', itemsOf(inputs));
  const worker = rig.workerProcess(url, {}, { stop });
  await until(() => worker.notes('start').length === 2);
  return { worker, ids };
}

async function stopsInTime(expect, worker, meanwhile) {
  worker.kill('SIGTERM');
  await meanwhile?.();
  expect(await worker.exited).toBe(0);
  const [report] = worker.notes('stopped');
  expect(report.ms).toBeLessThan(LATEST_MS);
  expect(Date.now() - report.atMs).toBeLessThan(2000);
  return report;
}

describe.concurrent.each(STORES)('a stop on %s', (kind) => {
  test('hands long jobs back at its deadline', async ({ rig, expect }) => {
    const url = await rig.store(kind);
    const { worker, ids } = await busyProcess(rig, url);
    const report = await stopsInTime(expect, worker);
    expect(report).toMatchObject({ handedBack: ids, unconfirmed: [] });
    expect(report.ms).toBeGreaterThan(950);
    expect(worker.notes('abort').map(({ code }) => code)).toEqual(['WORKER_STOPPED', 'WORKER_STOPPED']);
  });

  test('leaves one copy of each job, with its queue, priority and tenant', async ({ rig, expect }) => {
    const client = await rig.client(await rig.store(kind), { queues: { scored: { dynamic: true } } });
    const { job, started } = gatedJob();
    const plain = await client.enqueue(job, 'p', { queue: 'plain', tenant: 'acme' });
    const scored = await client.enqueue(job, 's', { queue: 'scored', tenant: 'zeta', priority: 7.5 });
    const worker = await rig.worker(client, { jobs: [job], queues: ['plain', 'scored'], concurrency: 2 });
    await until(() => started.length === 2);
    await worker.stop({ timeout: '50ms' });
    expect(await client.queue('plain').peek()).toMatchObject([{ id: plain, tenant: 'acme', attempt: 0 }]);
    expect(await client.queue('scored').peek()).toMatchObject([
      { id: scored, tenant: 'zeta', priority: 7.5 },
    ]);
    expect((await client.jobs({ state: 'running' })).jobs).toEqual([]);
  });
});

const OUTAGES = { dead: (server) => server.kill(), hung: (server) => server.signal('SIGSTOP') };

describe.concurrent.each(Object.keys(OUTAGES))('with Redis %s', (outage) => {
  test('from the start, a stop returns by its deadline', async ({ rig, expect }) => {
    const server = await rig.redis();
    await OUTAGES[outage](server);
    const worker = rig.workerProcess(server.url, {}, { stop });
    await until(() => worker.notes('error').length > 0);
    expect(await stopsInTime(expect, worker)).toMatchObject({ handedBack: [], unconfirmed: [] });
    expect(worker.notes('error')).toMatchObject([{ code: 'STORE_UNAVAILABLE' }]);
  });

  test('a close while the worker is still connecting returns at once', async ({ rig, expect }) => {
    const server = await rig.redis();
    await OUTAGES[outage](server);
    const worker = rig.workerProcess(server.url, {}, { connect: { queues: { default: { dynamic: true } } } });
    await until(() => worker.notes('starting').length === 1);
    await stopsInTime(expect, worker);
  });

  test('during a stop, it names the jobs that it could not hand back', async ({ rig, expect }) => {
    const server = await rig.redis();
    const { worker, ids } = await busyProcess(rig, server.url);
    const { handedBack, unconfirmed } = await stopsInTime(expect, worker, () => OUTAGES[outage](server));
    expect([handedBack, unconfirmed.toSorted()]).toEqual([[], ids.toSorted()]);
  });

  test('a close waits for an enqueue in flight, and no longer', async ({ rig, expect }) => {
    const server = await rig.redis();
    const client = await rig.client(server.url, { timeout: '1s' });
    await OUTAGES[outage](server);
    const enqueue = timed(client.enqueue('Any'));
    expect((await timed(client.close())).ms).toBeLessThan(LATEST_MS);
    expect((await enqueue).value).toMatchObject({ code: 'STORE_UNAVAILABLE', stored: 'no' });
  });
});

test.concurrent('with SQLite locked, a stop names the jobs that it could not hand back', async ({
  rig,
  expect,
}) => {
  const url = await rig.store('SQLite');
  const { worker, ids } = await busyProcess(rig, url);
  const db = openDirectly(url);
  db.exec('PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE');
  expect((await stopsInTime(expect, worker)).unconfirmed.toSorted()).toEqual(ids.toSorted());
  db.close();
});
