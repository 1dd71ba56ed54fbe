import { expect } from 'vitest';
import { gatedJob, numbered } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const queuesOf = (running) => [...running.values()].map(({ queue }) => queue).sort();

forEachStore((conforms) => {
  conforms('starts a job in a reserved slot while long jobs fill all the others', [], async ({ client }) => {
    const { job, running, started, finish } = gatedJob();
    await client.enqueueMany(job, numbered('bulk', 10, { queue: 'bulk' }));
    await client.work({
      jobs: [job],
      concurrency: 4,
      queues: ['bulk', { name: 'critical', reservedSlots: 2 }],
    });
    await expect.poll(() => queuesOf(running)).toEqual(['bulk', 'bulk']);

    await client.enqueueMany(job, numbered('critical', 2, { queue: 'critical' }));
    await expect.poll(() => queuesOf(running)).toEqual(['bulk', 'bulk', 'critical', 'critical']);
    finish('critical0');
    finish(started[0]);
    await expect.poll(() => started).toHaveLength(5);
    expect(queuesOf(running)).toEqual(['bulk', 'bulk', 'critical']);
  });

  conforms('lets a queue with reserved slots use the shared ones too', [], async ({ client }) => {
    const { job, running } = gatedJob({ queue: 'critical' });
    await client.enqueueMany(job, numbered('critical', 5));
    await client.work({
      jobs: [job],
      concurrency: 4,
      queues: ['bulk', { name: 'critical', reservedSlots: 1 }],
    });
    await expect.poll(() => running.size).toBe(4);
  });

  conforms('holds a queue to its maxSlots, even in a higher tier', [], async ({ client }) => {
    const { job, running, started, finish } = gatedJob();
    await client.enqueueMany(job, numbered('bulk', 10, { queue: 'bulk' }));
    await client.work({
      jobs: [job],
      concurrency: 5,
      queues: [{ name: 'bulk', maxSlots: 2, tier: 1 }, 'web'],
    });
    await expect.poll(() => queuesOf(running)).toEqual(['bulk', 'bulk']);

    await client.enqueue(job, 'web', { queue: 'web' });
    finish(started[0]);
    await expect.poll(() => started).toHaveLength(4);
    expect(queuesOf(running)).toEqual(['bulk', 'bulk', 'web']);
  });
});
