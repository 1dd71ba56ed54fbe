import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { eventsOf, gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  conforms('lets running jobs finish during a stop, and starts no others', [], async ({ client }) => {
    const { job, started, running, finish } = gatedJob();
    await client.enqueueMany(job, numbered('job', 2));
    const worker = await client.work({ jobs: [job], concurrency: 1 });
    const { completed } = eventsOf(worker);
    await expect.poll(() => started).toHaveLength(1);

    const { signal } = running.get(started[0]);
    const stopping = worker.stop({ timeout: '1m' });
    await client.enqueue(job, 'late');
    finish(started[0]);
    expect(await stopping).toEqual({ handedBack: [], unconfirmed: [] });
    expect([started.length, completed.length, signal.aborted]).toEqual([1, 1, false]);
  });

  conforms('aborts what outlasts a stop, and leaves it for another worker', [], async ({ client }) => {
    const { job, running, finish } = gatedJob();
    const id = await client.enqueue(job, 'long');
    const worker = await client.work({ jobs: [job] });
    const { completed, failed } = eventsOf(worker);
    await expect.poll(() => running.size).toBe(1);

    expect(await worker.stop({ timeout: '20ms' })).toEqual({ handedBack: [id], unconfirmed: [] });
    expect(running.get('long').signal.reason.code).toBe('WORKER_STOPPED');
    finish('long');
    const next = recordingJob({ name: 'Gated' });
    await drain(client, { jobs: [next.job] });
    expect([next.ran, completed, failed]).toEqual([['long'], [], []]);
  });

  conforms(
    'hands back one copy of each job, to the front of its own queue, intact',
    ['dynamic queues'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      await client.queue('scored').configure({ dynamic: true });
      await client.enqueueMany(job, numbered('plain', 2, { tenant: 'p' }));
      await client.enqueueMany(job, numbered('scored', 2, { queue: 'scored', priority: 7.5, tenant: 's' }));
      const worker = await client.work({ jobs: [job], queues: ['default', 'scored'], concurrency: 2 });
      await expect.poll(() => started).toEqual(['plain0', 'scored0']);
      await worker.stop({ timeout: '10ms' });

      expect(await client.queue('default').peek()).toMatchObject(
        numbered('plain', 2, { tenant: 'p', attempt: 0 }),
      );
      expect(await client.queue('scored').peek()).toMatchObject(
        numbered('scored', 2, { priority: 7.5, tenant: 's', attempt: 0 }),
      );
      expect(await client.queues()).toMatchObject([{ running: 0 }, { running: 0 }]);
    },
  );

  conforms('lets a second stop shorten the first', [], async ({ client }) => {
    const { job, started } = gatedJob();
    const id = await client.enqueue(job);
    const worker = await client.work({ jobs: [job] });
    await expect.poll(() => started).toHaveLength(1);
    const reports = await Promise.all([
      worker.stop({ timeout: '1h' }),
      worker.stop({ timeout: 0 }),
      worker.stopped,
    ]);
    expect(reports).toMatchObject(Array(3).fill({ handedBack: [id] }));
  });

  conforms('finishes what runs when it is quiet, and leaves the rest to others', [], async ({ client }) => {
    const { job, started, finish } = gatedJob();
    await client.enqueue(job, 'first');
    const worker = await client.work({ jobs: [job], concurrency: 2 });
    const { completed } = eventsOf(worker);
    await expect.poll(() => started).toEqual(['first']);
    worker.quiet();
    await client.enqueue(job, 'second');
    finish('first');
    await expect.poll(() => completed).toHaveLength(1);

    const other = recordingJob({ name: 'Gated' });
    await client.work({ jobs: [other.job] });
    await expect.poll(() => other.ran).toEqual(['second']);
    expect([started, worker.status().state]).toEqual([['first'], 'quiet']);
  });

  conforms(
    "with untilEmpty, waits for other workers' jobs but not for scheduled ones",
    ['exact counts'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      await client.enqueue(job, 'held');
      await client.enqueue(job, 'later', { delay: '10m' });
      const holder = await client.work({ jobs: [job] });
      await expect.poll(() => started).toEqual(['held']);

      const drainer = recordingJob({ name: 'Gated' });
      await client.enqueue(job, 'proof', { queue: 'mail' });
      const drained = drain(client, { jobs: [drainer.job], queues: ['default', 'mail'] });
      await expect.poll(() => drainer.ran).toEqual(['proof']);
      await holder.stop({ timeout: '100ms' });
      await drained;
      expect(drainer.ran).toEqual(['proof', 'held']);
    },
  );

  conforms(
    'stops its workers and stores the enqueues in flight when it closes',
    [],
    async ({ client, open }) => {
      const { job, ran } = recordingJob();
      const worker = await client.work({ jobs: [job], queues: ['mail'] });
      const enqueues = [client.enqueue(job, 'one'), client.enqueueMany(job, [{ input: 'many' }])];
      await client.close();
      await Promise.all(enqueues);
      expect(worker.status().state).toBe('stopped');
      for (const call of [
        () => client.enqueue(job),
        () => client.work({ jobs: [job] }),
        () => client.queues(),
      ])
        await expect(call()).rejects.toMatchObject({ code: 'CLIENT_CLOSED' });

      await drain(await open(), { jobs: [job] });
      expect(ran.toSorted()).toEqual(['many', 'one']);
    },
  );
});
