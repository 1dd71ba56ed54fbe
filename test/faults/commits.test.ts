// Keys, sequences and schedules, when replies are lost and workers die.
import { describe } from 'vitest';
import { CALLS } from '../chaos/proxy.mjs';
import { gatedJob, numbered, waitingInputs } from '../support/jobs.ts';
import { logged, SERVERS, STORES, test, until } from './rig.ts';

const LATEST = { unique: 'doc', onDuplicate: 'replace' };

describe.concurrent.each(SERVERS)('on %s, when the reply is lost', (kind) => {
  test('an input that superseded a running job runs once, though it has ended by the time of the resend', async ({
    rig,
    expect,
  }) => {
    const { proxy, client, direct } = await rig.behindProxy(kind, { timeout: '6s' });
    const { job, started, finish } = gatedJob();
    await client.job(await client.enqueue(job, 'loads the script')).cancel();
    await client.enqueue(job, 'old', LATEST);
    const { heard } = await rig.worker(direct, { jobs: [job] });
    await until(() => started.length === 1);
    const lost = proxy.loseReply(CALLS.commit);
    const enqueue = client.enqueue(job, 'new', LATEST);
    await lost;
    await until(() => started.length === 2);
    finish('new');
    const id = await enqueue;
    await until(() => heard.completed.length === 1);
    expect([heard.completed[0].job.id, started]).toEqual([id, ['old', 'new']]);
    expect(await direct.queue('default').stats()).toMatchObject({ waiting: 0, running: 1 });
  });

  test('a cancel and the deleting of a schedule still say that they happened', async ({ rig, expect }) => {
    const { proxy, client } = await rig.behindProxy(kind, { timeout: '6s' });
    const [first] = await client.enqueueMany('Any', numbered('n', 3), { sequence: 's' });
    await client.schedule('k').set({ job: 'Any', every: '1h' });
    for (const call of [() => client.job(first).cancel(), () => client.schedule('k').delete()]) {
      const [, changed] = await Promise.all([proxy.loseReply(CALLS.commit), call()]);
      expect(changed).toBe(true);
    }
    expect(await waitingInputs(client)).toEqual(['n1']);
  });

  test('a tick is enqueued once', async ({ rig, expect }) => {
    const { proxy, client, direct } = await rig.behindProxy(kind, { timeout: '6s' });
    await direct.schedule('k').set({ job: 'Tick', every: '300ms', queue: 'ticks' });
    await Promise.all([proxy.loseReply(CALLS.commit), rig.worker(client, { jobs: [], queues: ['default'] })]);
    await until(async () => (await direct.queue('ticks').stats()).waiting >= 3);
    const { records } = await direct.core.ready();
    const ticks = (await records.waiting('ticks', 0, 100)).map(
      ({ payload }) => JSON.parse(payload).fairturn_meta.scheduledFor,
    );
    expect(ticks).toEqual([...new Set(ticks)]);
  });
});

test.concurrent('a full Redis refuses a new schedule, and still deletes one', async ({ rig, expect }) => {
  const server = await rig.redis();
  const client = await rig.client(server.url);
  await client.schedule('old').set({ job: 'Any', every: '1h' });
  await server.call('config', 'set', 'maxmemory', '1');
  await expect(client.schedule('new').set({ job: 'Any', every: '1h' })).rejects.toMatchObject({
    code: 'STORE_FULL',
  });
  expect([await client.schedule('old').delete(), await client.schedules()]).toEqual([true, []]);
});

test.concurrent.for(STORES)(
  "on %s a killed worker's job keeps its place in a sequence, unless it was superseded",
  async (kind, { rig, expect }) => {
    const url = await rig.store(kind);
    const client = await rig.client(url);
    const add = (name, options) => client.enqueue('Task', { name, untilAborted: true }, options);
    for (const name of ['first', 'second']) await add(name, { sequence: 's' });
    await add('old', LATEST);
    const victim = rig.workerProcess(url, { concurrency: 2, lease: '1s' });
    await until(() => victim.notes('start').length === 2);
    await add('new', LATEST);
    await rig.worker(client, { jobs: [], queues: ['elsewhere'] });
    victim.kill('SIGKILL');
    await until(() => logged(client, /Recovered 2 jobs/).length === 1);
    expect((await waitingInputs(client)).map(({ name }) => name)).toEqual(['first', 'new']);
  },
);
