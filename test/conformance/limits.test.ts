import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { eventsOf, gatedJob, numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['limits'];

/** Three workers, each on a connection of its own. */
async function startWorkers(open, job) {
  for (const concurrency of [2, 5, 20]) await (await open()).work({ jobs: [job], concurrency });
}

forEachStore((conforms) => {
  conforms(
    'holds a queue and each tenant exactly to their limits, over several workers',
    NEEDS,
    async ({ client, open }) => {
      const running = [];
      const most = { all: 0, ofTenant: 0 };
      const attempts = [];
      const job = defineJob({
        name: 'Counted',
        async run(_, job) {
          running.push(job);
          most.all = Math.max(most.all, running.length);
          most.ofTenant = Math.max(
            most.ofTenant,
            running.filter(({ tenant }) => tenant === job.tenant).length,
          );
          await new Promise((resolve) => setTimeout(resolve, attempts.length % 7));
          running.splice(running.indexOf(job), 1);
          attempts.push(job.attempt);
        },
      });
      await client.queue('default').configure({ dynamic: true, concurrency: 5, tenantConcurrency: 2 });
      await startWorkers(open, job);
      await client.enqueueMany(
        job,
        ['a', 'b', 'c', 'd'].flatMap((tenant, priority) => numbered(tenant, 40, { tenant, priority })),
      );
      await expect.poll(() => attempts).toEqual(Array(160).fill(1));
      expect(most).toEqual({ all: 5, ofTenant: 2 });
    },
  );

  conforms(
    'starts no more than the rate allows in any window, over several workers',
    NEEDS,
    async ({ client, open }) => {
      const { job, started } = gatedJob();
      await client.queue('default').configure({ rate: { max: 4, per: '300ms' } });
      await startWorkers(open, job);
      await client.enqueue(job, 'early');
      await expect.poll(() => started).toHaveLength(1);
      await client.enqueueMany(job, numbered('job', 12));
      await expect.poll(() => started).toHaveLength(13);

      // The store's own times, since a handler starts some while after its claim.
      const { jobs } = await client.jobs({ state: 'running' });
      const times = jobs.map(({ startedAt }) => startedAt.getTime()).sort((a, b) => a - b);
      expect(Math.min(...times.slice(4).map((time, index) => time - times[index]))).toBeGreaterThanOrEqual(
        300,
      );
    },
  );

  conforms("passes over a capped tenant's jobs, which keep their rank", NEEDS, async ({ client }) => {
    const { job, started, running, finish, fail } = gatedJob({ backoff: () => 0 });
    await client.queue('default').configure({ dynamic: true, tenantConcurrency: 1 });
    await client.enqueue(job, 'retry', { tenant: 'k', priority: 1 });
    const first = await client.work({ jobs: [job] });
    await expect.poll(() => started.splice(0)).toEqual(['retry']);
    fail('retry', new Error('once'));
    await first.stop();
    await client.enqueue(job, 'new', { tenant: 'k', priority: 1 });
    await client.enqueueMany(job, numbered('other', 5));

    await client.work({ jobs: [job] });
    await expect.poll(() => started).toEqual(['retry', 'other0', 'other1', 'other2', 'other3', 'other4']);
    expect(await waitingInputs(client)).toEqual(['new']);
    finish('retry');
    await expect.poll(() => running.get('new')).toMatchObject({ attempt: 1 });
  });

  for (const limit of ['concurrency', 'tenantConcurrency']) {
    conforms(`frees a place under ${limit} by every ending`, NEEDS, async ({ client }) => {
      const ENDINGS = {
        completes: () => {},
        retries: () => Promise.reject(new Error()),
        dies: () => Promise.reject(new Error()),
        snoozes: (job) => job.snooze('1h'),
        cancelled: (job) =>
          client
            .job(job.id)
            .cancel()
            .then(() => new Promise(() => {})),
        stopped: () => first.stop({ timeout: 0 }),
      };
      const job = defineJob({ name: 'Ending', run: (input, job) => ENDINGS[input](job) });
      const hung = gatedJob({ timeout: '10ms' });
      await client.queue('default').configure({ dynamic: true, [limit]: 1 });
      await client.enqueue(job, 'completes', { tenant: 'k', expiresIn: '1ms' });
      await client.enqueue(hung.job, 'times out', { tenant: 'k' });
      await client.enqueue('Unknown', undefined, { tenant: 'k' });
      await client.enqueueMany(
        job,
        Object.keys(ENDINGS).map((input) => ({ input, tenant: 'k', retry: input === 'dies' ? 0 : 1 })),
      );
      const first = await client.work({ jobs: [job, hung.job] });
      await first.stopped;

      const last = recordingJob({ name: 'Ending' });
      await drain(client, { jobs: [last.job] });
      expect(last.ran).toEqual(['stopped']);
    });

    conforms(
      `counts the jobs that already run when ${limit} is set, and obeys each change`,
      NEEDS,
      async ({ client }) => {
        const { job, started, running, finish } = gatedJob();
        const queue = client.queue('default');
        await client.enqueueMany(job, numbered('old', 2, { tenant: 'k' }));
        const { completed } = eventsOf(await client.work({ jobs: [job] }));
        await expect.poll(() => started).toHaveLength(2);
        await queue.configure({ dynamic: true, [limit]: 1 });
        await client.enqueueMany(job, numbered('new', 4, { tenant: 'k' }));
        finish('old0');
        await expect.poll(() => completed).toHaveLength(1);
        expect(await queue.stats()).toMatchObject({ running: 1, waiting: 4 });

        await queue.configure({ [limit]: 3 });
        await expect.poll(() => [...running.keys()]).toEqual(['old1', 'new0', 'new1']);
        await queue.configure({ [limit]: null });
        await expect.poll(() => running.size).toBe(5);
      },
    );
  }

  conforms(
    'changes only the settings that are named, and removes one with null',
    NEEDS,
    async ({ client, open }) => {
      const queue = client.queue('exports');
      const rate = { max: 100, per: '1m' };
      expect(await queue.settings()).toEqual({ dynamic: false });
      await queue.configure({ dynamic: true, concurrency: 20, rate });
      await queue.configure({
        tenantConcurrency: 2,
        agingPerMinute: 0.5,
        concurrency: null,
        rate: undefined,
      });
      expect(await (await open()).queue('exports').settings()).toStrictEqual({
        dynamic: true,
        tenantConcurrency: 2,
        agingPerMinute: 0.5,
        rate,
      });
    },
  );

  conforms(
    'starts nothing from a paused queue, and serves the others meanwhile',
    ['pause'],
    async ({ client, open }) => {
      const { job, ran } = recordingJob();
      await client.queue('default').pause();
      await client.enqueueMany(job, [{ input: 'paused' }, ...numbered('mail', 2, { queue: 'mail' })]);
      await (await open()).work({ jobs: [job], queues: ['default', 'mail'], emptyDelay: '1h' });
      await expect.poll(() => ran).toEqual(['mail0', 'mail1']);
      expect(await client.queue('default').stats()).toMatchObject({ paused: true, waiting: 1 });
      await client.queue('default').resume();
      await expect.poll(() => ran).toContain('paused');
    },
  );
});
