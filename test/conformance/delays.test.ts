import { runInNewContext } from 'node:vm';
import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain, openClientWithClock } from '../support/clients.ts';
import { eventsOf, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  conforms(
    'starts a delayed job no sooner than it is due, and one due in the past now',
    [],
    async ({ client }) => {
      const job = defineJob({ name: 'Timed', run: () => Date.now() });
      const { completed } = eventsOf(await client.work({ jobs: [job] }));
      const dueAt = Date.now() + 1000;
      await client.enqueueMany(job, [
        { input: 'past', at: new Date(0) },
        { input: 'delay', delay: '1s' },
        { input: 'at', at: new Date(dueAt) },
      ]);
      await expect.poll(() => completed).toHaveLength(3);
      expect(completed[0].job.input).toBe('past');
      for (const { result } of completed.slice(1)) expect(result).toBeGreaterThanOrEqual(dueAt);
    },
  );

  conforms(
    'queues jobs in the order in which they fall due',
    ['sub-second delays', 'exact order'],
    async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url);
      const { job, ran } = recordingJob();
      const at = (ms) => new Date(passMinutes(0) + ms);
      const together = numbered('together', 250, { at: at(450) });
      await client.enqueueMany(job, [
        { input: 'last', at: at(451) },
        ...together,
        { input: 'first', at: at(449) },
      ]);
      passMinutes(1);
      await client.work({ jobs: [job] });
      await expect.poll(() => ran).toEqual(['first', ...together.map(({ input }) => input), 'last']);
    },
  );

  conforms(
    'holds a job for years, until someone asks for it',
    ['long delays', 'lookup by id'],
    async ({ client }) => {
      const { job, ran } = recordingJob();
      const at = new Date('2099-01-01T00:00:00.123Z');
      const handle = client.job(await client.enqueue(job, 'far', { at }));
      await drain(client, { jobs: [job] });
      expect(await handle.get()).toMatchObject({ state: 'scheduled', dueAt: at, attempt: 0 });
      expect([await handle.retry(), await handle.retry()]).toEqual([true, false]);
      await drain(client, { jobs: [job] });
      expect(ran).toEqual(['far']);
    },
  );

  conforms('runs a snoozed job again later, with no attempt used and no event', [], async ({ client }) => {
    const runs = [];
    const job = defineJob({
      name: 'Snoozer',
      retry: 0,
      run: (_, { attempt, snooze }) => (runs.push({ attempt, at: Date.now() }) === 1 ? snooze('1s') : 'done'),
    });
    await client.enqueue(job);
    const { completed, failed } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => completed).toMatchObject([{ result: 'done' }]);
    expect([runs.map(({ attempt }) => attempt), failed]).toEqual([[1, 1], []]);
    expect(runs[1].at - runs[0].at).toBeGreaterThanOrEqual(990);
  });

  conforms('snoozes until a Date from another realm, as under Jest', ['lookup by id'], async ({ client }) => {
    const at = new Date(Date.now() + 3_600_000).setMilliseconds(0);
    const job = defineJob({
      name: 'Snoozer',
      run: (_, { snooze }) => snooze(runInNewContext(`new Date(${at})`)),
    });
    const id = await client.enqueue(job);
    await drain(client, { jobs: [job] });
    expect(await client.job(id).get()).toMatchObject({ state: 'scheduled', dueAt: new Date(at) });
  });

  conforms('drops a job that waited too long, with an event', [], async ({ client }) => {
    const { job, ran } = recordingJob();
    const id = await client.enqueue(job, 'stale', { expiresIn: '1ms' });
    const expiredAt = Date.now() + 1;
    await client.enqueue(job, 'fresh', { expiresIn: '1h' });
    await expect.poll(() => Date.now()).toBeGreaterThan(expiredAt);
    const { expired, completed, failed } = eventsOf(await client.work({ jobs: [job], concurrency: 1 }));
    await expect.poll(() => [expired, completed]).toMatchObject([[{ job: { id, state: 'expired' } }], [{}]]);
    expect([ran, failed]).toEqual([['fresh'], []]);
  });

  conforms(
    'counts expiry from when a job is due, and only until it starts',
    ['long delays'],
    async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url);
      const job = defineJob({ name: 'Slow', run: () => passMinutes(60) });
      await client.enqueueMany(job, numbered('job', 2, { delay: '1h', expiresIn: '5m' }));
      passMinutes(64);
      const events = eventsOf(await client.work({ jobs: [job], concurrency: 1, lease: '1d' }));
      await expect
        .poll(() => events)
        .toMatchObject({ completed: [{ job: { input: 'job0' } }], expired: [{ job: { input: 'job1' } }] });
    },
  );
});
