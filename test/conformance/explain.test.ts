import { strictPriority } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { failingJob, gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['lookup by id', 'worker roster'];

/** A worker that serves its queues but never asks them, so that a job stays where `explain` can see it. */
const dawdler = (job, queues) => ({ jobs: [job], queues, strategy: () => ({ next: () => [] }) });

forEachStore((conforms) => {
  conforms('tells busy slots from a paused queue and from a missing worker', NEEDS, async ({ client }) => {
    const { job, started } = gatedJob();
    const ids = await client.enqueueMany(job, numbered('job', 5));
    const explain = (index) => client.job(ids[index]).explain();
    await client.work({ jobs: [job], queues: ['mail'] });
    expect(await explain(3)).toStrictEqual({
      state: 'waiting',
      reason: 'no-worker',
      ahead: 3,
      message: expect.any(String),
    });

    const worker = await client.work({ jobs: [job], concurrency: 3 });
    await expect.poll(() => started).toHaveLength(3);
    const busy = await explain(3);
    expect(busy).toMatchObject({ reason: 'slots-busy', ahead: 0 });
    for (const id of ids.slice(0, 3)) expect(busy.message).toMatch(new RegExp(`Gated ${id} for [\\d.]+ m?s`));
    expect(await explain(4)).toMatchObject({ reason: 'jobs-ahead', ahead: 1 });

    worker.quiet();
    await expect.poll(() => explain(3)).toMatchObject({ reason: 'no-worker' });
    await client.queue('default').pause();
    expect(await explain(3)).toMatchObject({ reason: 'paused' });
    expect(await explain(3)).not.toHaveProperty('etaMs');
  });

  conforms(
    'names the limit that holds a job back, the first that applies',
    [...NEEDS, 'limits'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      const queue = client.queue('default');
      await queue.configure({ concurrency: 1, rate: { max: 1, per: '1h' } });
      const [, , id] = await client.enqueueMany(job, numbered('job', 3));
      await client.work({ jobs: [job] });
      await expect.poll(() => started).toHaveLength(1);
      expect(await client.job(id).explain()).toMatchObject({ reason: 'concurrency-limit', ahead: 1 });

      await queue.configure({ concurrency: null });
      const { reason, etaMs } = await client.job(id).explain();
      expect([reason, Math.round(etaMs / 3_600_000)]).toEqual(['rate-limit', 2]);
    },
  );

  conforms(
    "leaves a capped tenant's jobs out of the count for others",
    [...NEEDS, 'limits'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      await client.queue('default').configure({ dynamic: true, tenantConcurrency: 1 });
      const [, held] = await client.enqueueMany(job, numbered('k', 6, { tenant: 'k', priority: 1 }));
      const [, other] = await client.enqueueMany(job, numbered('other', 2));
      await client.work({ jobs: [job], concurrency: 1 });
      await expect.poll(() => started).toEqual(['k0']);
      expect(await client.job(held).explain()).toMatchObject({
        reason: 'concurrency-limit',
        ahead: 0,
        message: expect.stringContaining('"k"'),
      });
      expect(await client.job(other).explain()).toMatchObject({ reason: 'jobs-ahead', ahead: 1 });
    },
  );

  conforms('counts a slot that is reserved for another queue as busy', NEEDS, async ({ client }) => {
    const { job, started } = gatedJob();
    const [, id] = await client.enqueueMany(job, numbered('job', 2));
    const queues = ['default', { name: 'critical', reservedSlots: 2 }];
    await client.work({ jobs: [job], queues, concurrency: 3, strategy: strictPriority });
    await expect.poll(() => started).toHaveLength(1);
    expect(await client.job(id).explain()).toMatchObject({ reason: 'slots-busy' });
  });

  conforms(
    'says that a job is next, unless another queue has work that can start',
    [...NEEDS, 'limits'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      const handle = client.job(await client.enqueue(job));
      await client.work(dawdler(job, ['default', 'mail']));
      expect(await handle.explain()).toMatchObject({ reason: 'next', ahead: 0, etaMs: 0 });
      await client.enqueueMany(job, numbered('mail', 2, { queue: 'mail' }));
      expect(await handle.explain()).toMatchObject({
        reason: 'other-queues',
        message: expect.stringContaining('"mail"'),
      });

      await client.queue('mail').configure({ concurrency: 1 });
      await client.work({ jobs: [job], queues: ['mail'] });
      await expect.poll(() => started).toHaveLength(1);
      expect(await handle.explain()).toMatchObject({ reason: 'next' });
    },
  );

  conforms(
    'estimates a start only once the queue has a pace, and in step with the position',
    NEEDS,
    async ({ client }) => {
      const { job } = recordingJob();
      const ids = await client.enqueueMany(job, numbered('slow', 100, { queue: 'mail' }));
      await client.work(dawdler(job, ['default', 'mail']));
      await client.enqueueMany(job, numbered('past', 20));
      await drain(client, { jobs: [job] });
      expect(await client.job(ids[50]).explain()).not.toHaveProperty('etaMs');

      const fresh = await client.enqueueMany(job, numbered('job', 100));
      const [near, far] = await Promise.all([9, 99].map((index) => client.job(fresh[index]).explain()));
      expect(near.etaMs).toBeGreaterThan(0);
      expect(far.etaMs / near.etaMs).toBeGreaterThan(5);
    },
  );

  for (const dynamic of [false, true]) {
    conforms(
      `counts far down a ${dynamic ? 'dynamic' : 'plain'} queue exactly, or says that it stopped`,
      NEEDS,
      async ({ client }) => {
        await client.queue('default').configure({ dynamic });
        const ids = await client.enqueueMany('Any', numbered('job', 10_050));
        expect(await client.job(ids[9000]).explain()).toMatchObject({ ahead: 9000 });
        const { ahead, aheadIsMinimum } = await client.job(ids.at(-1)).explain();
        expect(ahead).toBe(aheadIsMinimum ? 10_000 : 10_049);
      },
    );
  }

  conforms('gives the state as the reason for a job that is not waiting', NEEDS, async ({ client }) => {
    const { job, started } = gatedJob();
    const failing = failingJob();
    const ids = {
      scheduled: await client.enqueue(job, 1, { delay: '1h' }),
      retrying: await client.enqueue(failing),
      dead: await client.enqueue(failing, 1, { retry: 0 }),
      running: await client.enqueue(job),
    };
    await client.work({ jobs: [job, failing], concurrency: 1 });
    await expect.poll(() => started).toHaveLength(1);
    for (const [state, id] of Object.entries(ids))
      expect(await client.job(id).explain()).toMatchObject({ state, reason: state });
    await expect(client.job('gone').explain()).rejects.toMatchObject({ code: 'JOB_NOT_FOUND' });
  });
});
