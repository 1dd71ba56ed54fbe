// Order and limits, where two features meet.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { defineJob, strictPriority } from 'fairturn';
import { expect, vi } from 'vitest';
import { Database } from '../../dist/store/sqlite/database.js';
import { drain } from '../support/clients.ts';
import { sized } from '../support/effort.ts';
import { eventsOf, gatedJob, numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forEachStore, LONG } from '../support/stores.ts';

const NEEDS = ['dynamic queues', 'limits'];

/** SQLite yields by the clock, so a fast machine could take every step of a re-ranking before anything else had a turn. */
function takeATurnForEachWrite() {
  const write = Reflect.get(Database.prototype, 'write');
  vi.spyOn(Database.prototype, 'write').mockImplementation(function (...args) {
    return write.apply(this, args).finally(() => nextTurn());
  });
}

forEachStore((conforms) => {
  conforms(
    'starts a newcomer among the next three, though a capped tenant has fallen hundreds of turns behind',
    NEEDS,
    async ({ open }) => {
      const client = await open({ queues: { default: { dynamic: true, tenantConcurrency: 2 } } });
      const behind = sized(200, 900);
      const slow = gatedJob({ name: 'Job' });
      await client.enqueueMany('Job', numbered('big', behind + 100), { tenant: 'big' });
      const first = await client.work({ jobs: [slow.job], concurrency: 2 });
      await expect.poll(() => slow.started).toHaveLength(2);

      const quick = recordingJob({ name: 'Job' });
      await client.enqueueMany('Job', numbered('quick', behind + 50), { tenant: 'quick' });
      const strategy = () => ({ next: () => (quick.ran.length < behind ? ['default'] : []) });
      const second = await client.work({ jobs: [quick.job], concurrency: 1, strategy });
      await expect.poll(() => quick.ran, { timeout: 90_000 }).toHaveLength(behind);
      await second.stop();

      await client.enqueue('Job', 'new', { tenant: 'new' });
      const stopping = first.stop();
      for (const input of slow.started) slow.finish(input);
      await stopping;
      const { job, ran } = recordingJob({ name: 'Job' });
      await drain(client, { jobs: [job] });
      expect(ran.slice(0, 3)).toContain('new');
      const others = ran.filter((input) => input !== 'new').map((input) => input[0]);
      expect(others.join('')).toMatch(/^b{0,2}(qb){50}b+$/);
    },
    LONG,
  );

  conforms(
    'makes a newcomer in the middle of a round wait for one job of each of 100 tenants',
    NEEDS,
    async ({ open }) => {
      const client = await open({ queues: { default: { dynamic: true } } });
      const { job, started } = gatedJob();
      await client.enqueueMany(
        job,
        Array.from({ length: 300 }, (_, index) => ({ input: index, tenant: String(index % 100) })),
      );
      await client.work({ jobs: [job], concurrency: 1 });
      await expect.poll(() => started).toHaveLength(1);
      await client.enqueue(job, 'new', { tenant: 'new' });
      expect((await waitingInputs(client)).indexOf('new')).toBe(99);
    },
  );

  conforms(
    'gives no head start to those who join after a tenant of very low weight',
    NEEDS,
    async ({ open }) => {
      const client = await open({ queues: { default: { dynamic: true } } });
      const ids = await client.enqueueMany('Job', numbered('x', 60));
      for (const id of ids.slice(0, 50)) await client.job(id).cancel();
      await client.enqueue('Job', 'low', { tenant: 'low', tenantWeight: 0.01 });
      await client.enqueueMany('Job', numbered('n', 10), { tenant: 'new' });
      expect((await waitingInputs(client)).map((input) => input[0]).join('')).toBe(`${'xn'.repeat(10)}l`);
    },
  );

  for (const aging of [{}, { agingPerMinute: 1 }]) {
    conforms(
      `keeps a capped tenant's jobs that stand among those with no tenant, given ${JSON.stringify(aging)}`,
      NEEDS,
      async ({ open }) => {
        const client = await open({ queues: { default: { dynamic: true, tenantConcurrency: 1, ...aging } } });
        const { job, started } = gatedJob();
        const [held, free] = [numbered('held', 40, { tenant: 'a' }), numbered('free', 40)];
        const above = numbered('above', 40, { priority: 1 });
        await client.enqueueMany(job, [...held.flatMap((item, n) => [item, free[n]]), ...above]);
        await client.work({ jobs: [job], concurrency: 100 });
        await expect.poll(() => started).toHaveLength(81);
        expect(await waitingInputs(client)).toEqual(held.slice(1).map(({ input }) => input));
      },
    );
  }

  for (const change of [{ tenantConcurrency: 2 }, { agingPerMinute: 1 }, { dynamic: false }]) {
    conforms(
      `serves a lower queue, and keeps arrival order, while ${JSON.stringify(change)} re-ranks a long one`,
      NEEDS,
      async ({ open }) => {
        const client = await open({ queues: { long: { dynamic: true, concurrency: 1 } } });
        const queue = client.queue('long');
        const { job, started } = gatedJob();
        await client.enqueueMany(job, numbered('old', 12_000), { queue: 'long' });
        await (await open()).work({ jobs: [job], queues: ['long', 'other'], strategy: strictPriority });
        await expect.poll(() => started).toEqual(['old0']);

        takeATurnForEachWrite();
        let isDone = false;
        const configuring = queue.configure(change).then(() => (isDone = true));
        await expect.poll(() => queue.settings(), { interval: 1 }).toMatchObject(change);
        await client.enqueue(job, 'other', { queue: 'other' });
        const late = [];
        let lateWhenOtherRan;
        while (!isDone) {
          if (started.includes('other')) lateWhenOtherRan ??= late.length;
          await client.enqueue(job, `late${late.push(`late${late.length}`) - 1}`, { queue: 'long' });
        }
        await configuring;
        expect(lateWhenOtherRan).toBeLessThan(late.length / 2);
        const waiting = (await queue.peek({ offset: 11_998, limit: 100_000 })).map(({ input }) => input);
        expect(waiting).toEqual(['old11999', ...late]);
      },
    );
  }

  conforms('counts more running jobs under a new cap than one step does', NEEDS, async ({ client }) => {
    const { job, started, finish } = gatedJob();
    await client.enqueueMany(job, numbered('old', 1500), { tenant: 'a' });
    const { completed } = eventsOf(await client.work({ jobs: [job], concurrency: 1510 }));
    await expect.poll(() => started).toHaveLength(1500);
    const configuring = client.queue('default').configure({ dynamic: true, tenantConcurrency: 1003 });
    for (const input of started.slice(0, 500))
      await client
        .queue('default')
        .settings()
        .then(() => finish(input));
    await configuring;
    await expect.poll(() => completed).toHaveLength(500);
    await client.enqueueMany(job, [...numbered('new', 5, { tenant: 'a' }), { input: 'last', priority: -1 }]);
    await expect.poll(() => started.slice(1500)).toEqual(['new0', 'new1', 'new2', 'last']);
  });

  conforms('spends no start of a rate on a job whose handler is never called', NEEDS, async ({ client }) => {
    const { job, ran } = recordingJob();
    await client.queue('default').configure({ rate: { max: 3, per: '1h' } });
    await client.enqueueMany(job, numbered('expired', 10), { expiresIn: '1ms' });
    await client.enqueueMany('Unknown', numbered('unknown', 10));
    await client.enqueueMany(job, numbered('job', 4));
    await expect.poll(async () => (await client.queue('default').stats()).latencyMs).toBeGreaterThan(5);
    await client.work({ jobs: [job] });
    await expect.poll(() => client.queue('default').stats()).toMatchObject({ waiting: 1, running: 0 });
    expect(ran).toEqual(['job0', 'job1', 'job2']);
  });

  conforms(
    'leaves a job that was claimed and never started its start and its unique key',
    NEEDS,
    async ({ client }) => {
      const ran = [];
      const job = defineJob({ name: 'Once', run: (input) => void ran.push(input) });
      const options = { unique: 'key', uniqueUntil: 'started' };
      await client.queue('default').configure({ rate: { max: 1, per: '1h' } });
      const id = await client.enqueue(job, 'only', options);
      const strategy = () => ({ next: () => ['default'], found: () => void quitter.stop() });
      const quitter = await client.work({ jobs: [job], strategy });
      await quitter.stopped;
      expect(await client.enqueue(job, 'twin', options)).toBe(id);
      await drain(client, { jobs: [job] });
      expect(ran).toEqual(['only']);
    },
  );
});
