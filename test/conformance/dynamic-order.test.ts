import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { gatedJob, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['dynamic queues'];

async function enqueueAll(client, job, priorities) {
  const ids = {};
  for (const [input, priority] of Object.entries(priorities))
    ids[input] = await client.enqueue(job, input, { priority });
  return ids;
}

forEachStore((conforms) => {
  conforms('runs the highest priority first, and ties in the order of arrival', NEEDS, async ({ client }) => {
    const { job, ran } = recordingJob();
    await client.queue('default').configure({ dynamic: true });
    await enqueueAll(client, job, { a: undefined, b: 0, c: undefined, u: 1, z: -1 });
    await drain(client, { jobs: [job] });
    expect(ran).toEqual(['u', 'a', 'b', 'c', 'z']);
  });

  conforms('reads any finite priority back exactly', NEEDS, async ({ client }) => {
    const priorities = [
      Number.MAX_VALUE,
      2 ** 53,
      2 ** 53 - 1,
      0.1 + 0.2,
      0.3,
      5e-324,
      0,
      -0.5,
      -Number.MAX_VALUE,
    ];
    await client.queue('default').configure({ dynamic: true });
    await client.enqueueMany(
      'Any',
      priorities.toReversed().map((priority) => ({ priority })),
    );
    expect((await client.queue('default').peek()).map((job) => job.priority)).toEqual(priorities);
  });

  conforms(
    'moves a re-scored job at once, to the place that its arrival gives it',
    NEEDS,
    async ({ client }) => {
      await client.queue('default').configure({ dynamic: true });
      const ids = await enqueueAll(client, 'Any', { a: 5, b: 5, c: 1, d: 5, e: 5, f: 1 });
      expect(await client.job(ids.c).setPriority(5)).toBe(true);
      expect(await client.job(ids.f).setPriority(0, { onlyIfHigher: true })).toBe(false);
      expect(await waitingInputs(client)).toEqual(['a', 'b', 'c', 'd', 'e', 'f']);
      await client.job(ids.f).setPriority(6);
      expect(await waitingInputs(client)).toEqual(['f', 'a', 'b', 'c', 'd', 'e']);
    },
  );

  conforms('refuses a priority on a plain queue, with the way to mark it', NEEDS, async ({ client }) => {
    const refusal = { code: 'QUEUE_NOT_DYNAMIC', message: expect.stringContaining('mark-dynamic') };
    await expect(client.enqueue('Any', 1, { priority: 3 })).rejects.toMatchObject(refusal);
    await expect(client.enqueueMany('Any', [{ input: 1 }, { input: 2, priority: 3 }])).rejects.toMatchObject(
      refusal,
    );
    expect(await waitingInputs(client)).toEqual([]);
  });

  conforms(
    'keeps the run order when a queue is made plain, and ranks again when it is marked',
    NEEDS,
    async ({ client }) => {
      const queue = client.queue('default');
      await queue.configure({ dynamic: true });
      await enqueueAll(client, 'Any', { low: -1, high: 9, middle: 0 });
      await queue.configure({ dynamic: false });
      await client.enqueue('Any', 'late');
      expect(await waitingInputs(client)).toEqual(['high', 'middle', 'low', 'late']);
      await queue.configure({ dynamic: true });
      expect(await waitingInputs(client)).toEqual(['high', 'middle', 'late', 'low']);
    },
  );

  conforms('takes a job only for a slot that is free', NEEDS, async ({ client }) => {
    const { job, started, finish } = gatedJob();
    await client.queue('default').configure({ dynamic: true });
    await enqueueAll(client, job, { first: 2, second: 1 });
    await client.work({ jobs: [job], concurrency: 1 });
    await expect.poll(() => started).toEqual(['first']);
    await client.enqueue(job, 'urgent', { priority: 9 });
    finish('first');
    await expect.poll(() => started).toEqual(['first', 'urgent']);
  });

  conforms('hands unfinished jobs back to the front of their rank', NEEDS, async ({ client }) => {
    const { job, started } = gatedJob();
    await client.queue('default').configure({ dynamic: true });
    await enqueueAll(client, job, { a: 1, b: 1, c: 1 });
    const worker = await client.work({ jobs: [job], concurrency: 2 });
    await expect.poll(() => started).toEqual(['a', 'b']);
    await client.enqueue(job, 'higher', { priority: 2 });
    await worker.stop({ timeout: 0 });
    expect(await client.queue('default').peek()).toMatchObject(
      ['higher', 'a', 'b', 'c'].map((input) => ({ input, attempt: 0 })),
    );
  });

  conforms('keeps the priority through a retry with no backoff', NEEDS, async ({ client }) => {
    const ran = [];
    const job = defineJob({
      name: 'Flaky',
      backoff: () => 0,
      run(input, { attempt, priority }) {
        ran.push(`${input} ${priority}`);
        if (input === 'H' && attempt === 1) throw new Error('once');
      },
    });
    await client.queue('default').configure({ dynamic: true });
    await enqueueAll(client, job, { other: 10, H: 90 });
    await drain(client, { jobs: [job] });
    expect(ran).toEqual(['H 90', 'H 90', 'other 10']);
  });
});
