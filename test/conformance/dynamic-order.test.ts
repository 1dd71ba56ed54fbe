import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { eventsOf, gatedJob, numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forkProgram } from '../support/programs.ts';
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

  conforms('orders a mixed batch as it would the same jobs one at a time', NEEDS, async ({ client }) => {
    const kinds = [
      {},
      { unique: 'once', priority: 1 },
      {},
      { delay: '1h' },
      { tenant: 'a' },
      {},
      { tenant: 'b', tenantWeight: 2 },
    ];
    const items = Array.from({ length: 70 }, (_, input) => ({
      input,
      priority: [1, 2.5, 1, -1, 0, 1, 2.5][input % 7],
      ...kinds[Math.floor(input / 10)],
    }));
    for (const queue of ['batch', 'singly']) await client.queue(queue).configure({ dynamic: true });
    await client.enqueueMany(
      'Batch',
      items.map((item) => ({ ...item, queue: 'batch' })),
    );
    for (const { input, ...options } of items)
      await client.enqueue('Singly', input, { ...options, queue: 'singly' });

    const orderOf = async (queue) => (await client.queue(queue).peek({ limit: 100 })).map((job) => job.input);
    expect(await orderOf('singly')).toHaveLength(51);
    expect(await orderOf('batch')).toEqual(await orderOf('singly'));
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

  conforms(
    'runs the worked example, step by step, on two worker processes',
    NEEDS,
    async ({ client, url }) => {
      const expectRow = (...row) =>
        expect
          .poll(async () => [
            alpha.messages.at(-1),
            beta.messages.at(-1),
            (await waitingInputs(client)).join(' '),
          ])
          .toEqual(row);
      await client.queue('default').configure({ dynamic: true });
      await enqueueAll(client, 'Step', { D: 1, B: 10, A: 20, C: 5 });
      expect(await waitingInputs(client)).toEqual(['A', 'B', 'C', 'D']);

      const workers = [forkProgram('stepped-worker', url), forkProgram('stepped-worker', url)];
      await expect.poll(() => workers.flatMap(({ messages }) => messages)).toHaveLength(2);
      const [alpha, beta] = workers[0].messages[0] === 'A' ? workers : workers.toReversed();
      await expectRow('A', 'B', 'C D');
      await enqueueAll(client, 'Step', { E: 7 });
      await expectRow('A', 'B', 'E C D');
      await enqueueAll(client, 'Step', { F: 2 });
      await expectRow('A', 'B', 'E C F D');
      beta.send('end');
      await expectRow('A', 'E', 'C F D');
      alpha.send('end');
      await expectRow('C', 'E', 'F D');
    },
  );

  conforms('keeps the order of arrival when a hand-back meets re-scored jobs', NEEDS, async ({ client }) => {
    const { job, started } = gatedJob();
    await client.queue('default').configure({ dynamic: true });
    const ids = await enqueueAll(client, job, { a: 0, b: 0, c: 1, d: 0 });
    const worker = await client.work({ jobs: [job], concurrency: 1 });
    await expect.poll(() => started).toEqual(['c']);
    for (const id of [ids.a, ids.b, ids.d]) await client.job(id).setPriority(1);
    await worker.stop({ timeout: 0 });
    expect(await waitingInputs(client)).toEqual(['a', 'b', 'c', 'd']);
  });

  for (const [path, options] of Object.entries({
    'a retry with no backoff': { backoff: () => 0 },
    'a retry after a backoff': { backoff: () => '100ms' },
    'revival from the dead set': { retry: 0 },
  })) {
    conforms(`keeps the priority through ${path}`, NEEDS, async ({ client }) => {
      const { job, started, running, finish, fail } = gatedJob(options);
      await client.queue('default').configure({ dynamic: true });
      await client.enqueueMany(job, numbered('other', 20, { priority: 10 }));
      const handle = client.job(await client.enqueue(job, 'H', { priority: 90 }));
      const { failed } = eventsOf(await client.work({ jobs: [job], concurrency: 1 }));
      await expect.poll(() => started).toEqual(['H']);
      fail('H', new Error('once'));
      await expect.poll(() => [failed.length, started.length]).toEqual([1, 2]);

      if (options.retry === 0) await handle.retry();
      if (started[1] !== 'H') {
        await expect.poll(() => handle.get()).toMatchObject({ state: 'waiting' });
        finish('other0');
      }
      await expect.poll(() => running.get('H')).toMatchObject({ priority: 90, attempt: 2 });
      expect(started).toHaveLength(path.includes('no backoff') ? 2 : 3);
    });
  }

  conforms(
    're-scores a scheduled or retrying job, and leaves its due time alone',
    NEEDS,
    async ({ client }) => {
      const job = defineJob({
        name: 'Flaky',
        priority: 3,
        backoff: () => '1h',
        run: () => Promise.reject(new Error()),
      });
      await client.queue('default').configure({ dynamic: true });
      const ids = await client.enqueueMany(job, [{ input: 'retrying' }, { input: 'scheduled', delay: '1h' }]);
      await drain(client, { jobs: [job] });
      await client.enqueue(job, 'waiting', { priority: 5 });
      for (const handle of ids.map((id) => client.job(id))) {
        const before = await handle.get();
        expect(before).toMatchObject({ state: before.input, priority: 3 });
        expect([await handle.setPriority(9), await handle.setPriority(9)]).toEqual([true, false]);
        expect(await handle.get()).toEqual({ ...before, priority: 9 });
        await handle.retry();
      }
      expect(await waitingInputs(client)).toEqual(['retrying', 'scheduled', 'waiting']);
    },
  );

  conforms('re-scores no job that is running, gone or in a plain queue', NEEDS, async ({ client }) => {
    const { job, started } = gatedJob();
    const [running, waiting] = await client.enqueueMany(job, numbered('job', 2));
    await client.work({ jobs: [job], concurrency: 1 });
    await expect.poll(() => started).toHaveLength(1);
    await expect(client.job(waiting).setPriority(1)).rejects.toMatchObject({ code: 'QUEUE_NOT_DYNAMIC' });
    await client.queue('default').configure({ dynamic: true });
    expect([await client.job(running).setPriority(1), await client.job('gone').setPriority(1)]).toEqual([
      false,
      false,
    ]);
  });

  conforms(
    'strands no job when a long queue is marked and unmarked under running workers',
    NEEDS,
    async ({ client, open }) => {
      const { job, ran } = recordingJob();
      const items = numbered('job', 1500);
      await client.enqueueMany(job, items);
      await (await open()).work({ jobs: [job], concurrency: 4 });
      for (let dynamic = true; ran.length < items.length; dynamic = !dynamic) {
        await client.queue('default').configure({ dynamic });
        const before = ran.length;
        await expect.poll(() => ran.length).toBeGreaterThanOrEqual(Math.min(before + 150, items.length));
      }
      expect(ran).toEqual(items.map(({ input }) => input));
    },
  );

  conforms('applies the settings given to connect before first use', NEEDS, async ({ open }) => {
    const client = await open({ queues: { default: { dynamic: true } } });
    await enqueueAll(client, 'Any', { low: 1, high: 2 });
    expect(await waitingInputs(client)).toEqual(['high', 'low']);
  });
});
