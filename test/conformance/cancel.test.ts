import { defineJob } from 'fairturn';
import { expect, vi } from 'vitest';
import { drain } from '../support/clients.ts';
import { sized } from '../support/effort.ts';
import { eventsOf, failingJob, gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore, LONG } from '../support/stores.ts';

const NEEDS = ['cancel'];

forEachStore((conforms) => {
  conforms(
    'never starts a waiting, scheduled or retrying job that is cancelled',
    NEEDS,
    async ({ client, open }) => {
      const { job, ran } = recordingJob();
      const ids = [await client.enqueue(job, 'retrying')];
      await drain(client, { jobs: [failingJob({ name: 'Record' })] });
      ids.push(
        ...(await client.enqueueMany(job, [{ input: 'waiting' }, { input: 'scheduled', delay: '1h' }])),
      );
      await client.enqueue(job, 'spared');

      const other = await open();
      for (const handle of ids.map((id) => other.job(id)))
        expect([
          await handle.cancel(),
          await handle.cancel(),
          await handle.retry(),
          await handle.get(),
        ]).toEqual([true, false, false, undefined]);
      await drain(client, { jobs: [job] });
      expect(ran).toEqual(['spared']);
    },
  );

  conforms(
    'aborts a running job from another client, and does not retry it',
    NEEDS,
    async ({ client, open }) => {
      const { job, running, fail } = gatedJob({ backoff: () => 0 });
      const handle = (await open()).job(await client.enqueue(job, 'long'));
      const worker = await client.work({ jobs: [job], untilEmpty: true });
      const { cancelled, failed } = eventsOf(worker);
      await expect.poll(() => running.size).toBe(1);

      const { signal } = running.get('long');
      expect([await handle.cancel(), await handle.cancel()]).toEqual([true, false]);
      await expect.poll(() => signal.reason?.code).toBe('JOB_CANCELLED');
      fail('long', signal.reason);
      await worker.stopped;
      expect([cancelled.length, failed, await handle.get()]).toEqual([1, [], undefined]);
      expect(cancelled[0].job.attempt).toBe(1);
    },
  );

  conforms(
    'holds to a cancel when the job ends some other way before its worker hears of it',
    NEEDS,
    async ({ client }) => {
      const { job, started, finish, fail } = gatedJob({ backoff: () => 0, keep: '1h' });
      const ids = await client.enqueueMany(job, numbered('job', 3));
      const worker = await client.work({ jobs: [job] });
      // A heartbeat would tell it of the cancels.
      vi.spyOn(worker.engine.heartbeat, 'beat').mockResolvedValue();
      await expect.poll(() => started).toHaveLength(3);
      for (const id of ids) await client.job(id).cancel();
      const flags = [];
      for await (const entry of (await client.core.ready()).records.list('running'))
        flags.push(entry.isCancelled);
      expect(flags).toEqual([true, true, true]);
      finish('job0');
      fail('job1', new Error('failed'));
      await worker.stop({ timeout: '10ms' });
      for (const id of ids) expect(await client.job(id).get()).toMatchObject({ state: 'cancelled' });
    },
  );

  conforms(
    'cancels a job that snoozes and starts again during the call',
    NEEDS,
    async ({ client, open }) => {
      const job = defineJob({ name: 'Snoozer', keep: '1h', run: (_, { snooze }) => snooze('0ms') });
      const ids = await client.enqueueMany(job, numbered('job', sized(60, 200)));
      await client.work({ jobs: [job], concurrency: ids.length });
      const other = await open();
      for (const id of ids) expect(await other.job(id).cancel()).toBe(true);
      for (const id of ids)
        await expect.poll(async () => (await other.job(id).get()).state).toBe('cancelled');
    },
    LONG,
  );

  conforms('leaves a finished or dead job as it is', NEEDS, async ({ client }) => {
    const jobs = { completed: recordingJob({ keep: '1h' }).job, dead: failingJob({ retry: 0 }) };
    for (const [state, job] of Object.entries(jobs)) {
      const handle = client.job(await client.enqueue(job));
      await drain(client, { jobs: [job] });
      expect([await handle.cancel(), (await handle.get()).state]).toEqual([false, state]);
    }
  });

  conforms(
    'says true for exactly the jobs that then never complete, in a race with a worker',
    NEEDS,
    async ({ client }) => {
      const { job } = recordingJob();
      const ids = await client.enqueueMany(job, numbered('job', 120));
      const worker = await client.work({ jobs: [job], concurrency: 2, untilEmpty: true });
      const { completed } = eventsOf(worker);
      const spared = [];
      for (const id of ids) if (!(await client.job(id).cancel())) spared.push(id);
      await worker.stopped;
      expect(completed.map((event) => event.job.id)).toEqual(spared);
    },
  );
});
