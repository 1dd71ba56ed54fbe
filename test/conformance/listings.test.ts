import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { failingJob, gatedJob, numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['listings'];
const inputsOf = (jobs) => jobs.map(({ input }) => input);

/** Follows the cursors to the end. `between` acts after each page. */
async function listAll(client, query, between = async () => {}) {
  const jobs = [];
  let cursor;
  do {
    const page = await client.jobs({ ...query, cursor });
    jobs.push(...page.jobs);
    await between(page.jobs);
    cursor = page.cursor;
  } while (cursor);
  return inputsOf(jobs);
}

/** Ways to put jobs in each state, with as many equal times as can be had. */
const PUT = {
  waiting: (client, items) => client.enqueueMany('Any', items),
  scheduled: (client, items) =>
    client.enqueueMany(
      'Any',
      items.map((item) => ({ ...item, at: new Date(4e12) })),
    ),
  retrying: (client, items) => runAll(client, items, failingJob({ backoff: () => '1h' })),
  dead: (client, items) => runAll(client, items, failingJob({ retry: 0 })),
  completed: (client, items) => runAll(client, items, recordingJob({ keep: '1h' }).job),
  async running(client, items) {
    const { job, started } = gatedJob();
    await client.enqueueMany(job, items);
    await client.work({ jobs: [job], concurrency: items.length });
    await expect.poll(() => started).toHaveLength(items.length);
  },
};

async function runAll(client, items, job) {
  await client.enqueueMany(job, items);
  await drain(client, { jobs: [job], concurrency: items.length });
}

forEachStore((conforms) => {
  for (const [state, put] of Object.entries(PUT)) {
    conforms(`pages through ${state} jobs, each once`, NEEDS, async ({ client }) => {
      const [many, few] = [numbered('many', 430), numbered('few', 3, { tenant: 'few' })];
      await put(client, [few[0], ...many, ...few.slice(1)]);
      expect((await listAll(client, { state, limit: 210 })).sort()).toEqual(
        inputsOf([...few, ...many]).sort(),
      );
      expect((await listAll(client, { state, limit: 1, tenant: 'few' })).sort()).toEqual(inputsOf(few));
      expect((await client.jobs({ state })).jobs).toMatchObject(Array(100).fill({ state }));
    });
  }

  for (const state of ['waiting', 'scheduled', 'dead']) {
    conforms(
      `skips and repeats no ${state} job while those already listed are removed`,
      NEEDS,
      async ({ client }) => {
        const items = numbered('job', 60);
        await PUT[state](client, items);
        const removeSome = (jobs) => Promise.all(jobs.slice(2).map(({ id }) => client.job(id).delete()));
        expect((await listAll(client, { state, limit: 7 }, removeSome)).sort()).toEqual(
          inputsOf(items).sort(),
        );
      },
    );

    conforms(`skips no ${state} job when the one at the cursor is removed too`, NEEDS, async ({ client }) => {
      await PUT[state](client, numbered('job', 12));
      const { jobs } = await client.jobs({ state });
      const { cursor } = await client.jobs({ state, limit: 4 });
      for (const { id } of jobs.slice(0, 5)) await client.job(id).delete();
      expect(await client.jobs({ state, cursor })).toEqual({ jobs: jobs.slice(5) });
    });
  }

  conforms(
    'resumes a listing of waiting jobs in its place, however many were put in front',
    [...NEEDS, 'dynamic queues'],
    async ({ client }) => {
      await client.queue('default').configure({ dynamic: true });
      await client.enqueueMany('Any', numbered('job', 4));
      const { cursor } = await client.jobs({ state: 'waiting', limit: 2 });
      await client.enqueueMany('Any', numbered('urgent', 450, { priority: 1 }));
      expect(inputsOf((await client.jobs({ state: 'waiting', cursor })).jobs)).toEqual(['job2', 'job3']);
    },
  );

  conforms('lists waiting jobs queue by queue, and filters by queue and name', NEEDS, async ({ client }) => {
    await client.enqueueMany('A', [
      ...numbered('mail', 3, { queue: 'mail: 1' }),
      ...numbered('bulk', 3, { queue: 'bulk' }),
    ]);
    await client.enqueue('B', 'b', { queue: 'bulk' });
    const list = (filter) => listAll(client, { state: 'waiting', limit: 2, ...filter });
    expect(await list()).toEqual(['bulk0', 'bulk1', 'bulk2', 'b', 'mail0', 'mail1', 'mail2']);
    expect(await list({ queue: 'mail: 1' })).toEqual(['mail0', 'mail1', 'mail2']);
    expect([await list({ name: 'B' }), await list({ name: 'B', queue: 'none' })]).toEqual([['b'], []]);
  });

  conforms('peeks at any stretch of a queue', NEEDS, async ({ client }) => {
    const items = numbered('job', 620);
    await client.enqueueMany('Any', items);
    for (const [offset, limit] of [
      [0, 0],
      [0, 1],
      [7, 610],
      [615, 20],
      [620, 5],
      [1e15, 1e15],
    ])
      expect(inputsOf(await client.queue('default').peek({ offset, limit }))).toEqual(
        inputsOf(items.slice(offset, offset + limit)),
      );
  });

  conforms(
    'counts what waits and runs in each queue',
    ['exact counts', 'long delays'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      const before = Date.now();
      await client.enqueueMany(job, [...numbered('job', 3), { input: 'later', delay: '1h' }]);
      const enqueued = Date.now();
      await client.queue('idle').configure({ dynamic: true });
      await client.work({ jobs: [job], concurrency: 1 });
      await expect.poll(() => started).toHaveLength(1);

      const least = Date.now() - enqueued;
      const [busy, idle] = await client.queues();
      expect(busy).toMatchObject({ name: 'default', dynamic: false, paused: false, waiting: 2, running: 1 });
      expect(busy.latencyMs).toBeGreaterThanOrEqual(least);
      expect(busy.latencyMs).toBeLessThanOrEqual(Date.now() - before);
      expect(idle).toStrictEqual({ name: 'idle', dynamic: true, paused: false, waiting: 0, running: 0 });
    },
  );

  conforms('clears the waiting jobs of one queue, and no others', NEEDS, async ({ client }) => {
    await client.enqueueMany('Any', [
      ...numbered('job', 600),
      { input: 'mail', queue: 'mail' },
      { delay: '1h' },
    ]);
    expect(await client.queue('default').clear()).toBe(600);
    expect([await waitingInputs(client), await waitingInputs(client, 'mail')]).toEqual([[], ['mail']]);
    expect((await client.jobs({ state: 'scheduled' })).jobs).toHaveLength(1);
  });

  conforms(
    'retries and deletes dead jobs in bulk, by name or queue, with progress',
    NEEDS,
    async ({ client }) => {
      const jobs = ['A', 'B'].map((name) => failingJob({ name, retry: 0 }));
      await client.enqueueMany(jobs[0], [...numbered('a', 250), ...numbered('mail', 200, { queue: 'mail' })]);
      await client.enqueueMany(jobs[1], numbered('b', 3));
      await drain(client, { jobs, queues: ['default', 'mail'], concurrency: 200 });

      const reports = [];
      expect(
        await client.deleteJobs({
          state: 'dead',
          queue: 'mail',
          onProgress: (report) => reports.push(report),
        }),
      ).toBe(200);
      expect(reports.length).toBeGreaterThan(1);
      expect(reports.at(-1)).toEqual({ changed: 200, examined: 453, total: 453 });
      expect(await client.retryJobs({ state: 'dead', name: 'A' })).toBe(250);
      expect((await waitingInputs(client)).sort()).toEqual(inputsOf(numbered('a', 250)).sort());
      expect((await listAll(client, { state: 'dead' })).sort()).toEqual(['b0', 'b1', 'b2']);
    },
  );

  for (const state of ['retrying', 'dead']) {
    conforms(
      `retries each ${state} job once in bulk, though they fail again meanwhile`,
      NEEDS,
      async ({ client }) => {
        const job = failingJob({ backoff: () => '1h', retry: state === 'dead' ? 0 : 9 });
        await runAll(client, numbered('job', 450), job);
        await client.work({ jobs: [job], concurrency: 100 });
        expect(await client.retryJobs({ state })).toBe(450);
      },
    );
  }

  conforms('lists the live workers', ['worker roster'], async ({ client }) => {
    const { job } = recordingJob();
    const worker = await client.work({ jobs: [job], queues: [['mail', 3]], concurrency: 2, tag: 'api' });
    expect(await client.workers()).toMatchObject([
      {
        id: worker.id,
        pid: process.pid,
        tag: 'api',
        concurrency: 2,
        quiet: false,
        queues: [{ name: 'mail', weight: 3 }],
      },
    ]);
    await worker.stop();
    expect(await client.workers()).toEqual([]);
  });
});
