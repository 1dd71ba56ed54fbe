import { defineJob, PermanentError } from 'fairturn';
import { expect } from 'vitest';
import * as z from 'zod';
import { drain } from '../support/clients.ts';
import { eventsOf, failingJob, gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const attemptsIn = (events) => events.map(({ job }) => job.attempt);

forEachStore((conforms) => {
  conforms('retries as often as it is told to, and then keeps the job dead', [], async ({ client }) => {
    const error = new RangeError('too far');
    const asked = [];
    const backoff = (...args) => {
      asked.push(args);
      return 0;
    };
    const job = failingJob({ retry: 2, backoff }, error);
    const id = await client.enqueue(job);
    const { failed, dead } = eventsOf(await client.work({ jobs: [job] }));

    await expect.poll(() => dead).toHaveLength(1);
    expect(attemptsIn(failed)).toEqual([1, 2, 3]);
    expect(asked).toEqual([
      [1, error],
      [2, error],
    ]);
    expect(dead[0]).toMatchObject({
      error,
      job: { id, state: 'dead', error: { name: 'RangeError', message: 'too far' } },
    });
  });

  conforms('waits out the backoff before the next attempt', [], async ({ client }) => {
    const times = [];
    const job = defineJob({
      name: 'Flaky',
      backoff: () => '1s',
      run() {
        if (times.push(Date.now()) === 1) throw new Error('once');
      },
    });
    await client.enqueue(job);
    const { failed, completed } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => attemptsIn(completed)).toEqual([2]);
    expect(failed).toMatchObject([{ job: { state: 'retrying', attempt: 1 } }]);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(990);
  });

  conforms("backs off on Sidekiq's curve by default", [], async ({ client }) => {
    const job = failingJob();
    const before = Date.now();
    await client.enqueue(job);
    const { failed } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => failed).toHaveLength(1);
    expect(failed[0].job.dueAt.getTime()).toBeGreaterThanOrEqual(before + 15_000);
    expect(failed[0].job.dueAt.getTime()).toBeLessThanOrEqual(Date.now() + 25_000);
  });

  conforms('retries 25 times by default', [], async ({ client }) => {
    const job = failingJob({ backoff: () => 0 });
    await client.enqueue(job);
    const { dead } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => attemptsIn(dead)).toEqual([26]);
  });

  conforms('buries at once with retry 0, and drops with retry false', [], async ({ client }) => {
    const job = failingJob({ retry: 5, backoff: () => 0 });
    await client.enqueue(job, 'buried', { retry: 0 });
    await client.enqueue(job, 'dropped', { retry: false });
    const worker = await client.work({ jobs: [job], untilEmpty: true });
    const { failed, dead } = eventsOf(worker);
    await worker.stopped;
    expect(attemptsIn(failed)).toEqual([1, 1]);
    expect(dead).toMatchObject([{ job: { input: 'buried' } }]);
  });

  conforms("goes by the worker's definition for a job that was enqueued by name", [], async ({ client }) => {
    await client.enqueue('Failing');
    const { dead } = eventsOf(await client.work({ jobs: [failingJob({ retry: 1, backoff: () => 0 })] }));
    await expect.poll(() => attemptsIn(dead)).toEqual([2]);
  });

  conforms('buries a job that throws a PermanentError, with no retry', [], async ({ client }) => {
    const job = failingJob({}, new PermanentError('no such account'));
    await client.enqueue(job);
    const { dead } = eventsOf(await client.work({ jobs: [job] }));
    await expect
      .poll(() => dead)
      .toMatchObject([{ job: { attempt: 1, error: { message: 'no such account' } } }]);
  });

  conforms(
    'retries a job that it cannot run, whatever its retry says, for a newer worker',
    [],
    async ({ client }) => {
      const strict = recordingJob({ name: 'Changed', input: z.number(), backoff: () => '1s' });
      await client.enqueue('Changed', 'text', { retry: false });
      await client.enqueue('Chnaged', 'text', { retry: 0 });
      const old = await client.work({ jobs: [strict.job] });
      const { failed, dead } = eventsOf(old);
      await expect
        .poll(() => failed.map(({ error }) => error.code))
        .toEqual(expect.arrayContaining(['INVALID_INPUT', 'JOB_UNKNOWN']));
      await old.stop();
      expect(new Set(failed.map(({ job }) => job.state))).toEqual(new Set(['retrying']));
      expect(failed.find(({ job }) => job.name === 'Chnaged').error.message).toContain(
        'Did you mean "Changed"?',
      );
      expect([dead, strict.ran]).toEqual([[], []]);

      const newer = recordingJob({ name: 'Changed' });
      await client.work({ jobs: [newer.job] });
      await expect.poll(() => newer.ran).toEqual(['text']);
    },
  );

  conforms(
    'keeps a job whose input never fits dead in the end, even with retry false',
    [],
    async ({ client }) => {
      const { job } = recordingJob({ input: z.number(), retry: false, backoff: () => 0 });
      await client.enqueue('Record', 'text', { retry: false });
      const { dead } = eventsOf(await client.work({ jobs: [job] }));
      await expect.poll(() => dead).toMatchObject([{ error: { code: 'INVALID_INPUT' } }]);
    },
  );

  conforms(
    'fails an attempt once at its timeout, whether or not the handler heeds it',
    [],
    async ({ client }) => {
      const { job, running, finish, fail } = gatedJob({ timeout: '300ms', retry: 0 });
      const next = recordingJob();
      await client.enqueueMany(job, [{ input: 'heeds' }, { input: 'ignores' }]);
      const worker = await client.work({ jobs: [job, next.job], concurrency: 2 });
      const { failed, completed } = eventsOf(worker);

      await expect.poll(() => failed.map(({ error }) => error.code)).toEqual(['JOB_TIMEOUT', 'JOB_TIMEOUT']);
      expect([...running.values()].map(({ signal }) => signal.reason.code)).toEqual([
        'JOB_TIMEOUT',
        'JOB_TIMEOUT',
      ]);
      fail('heeds', running.get('heeds').signal.reason);
      await expect.poll(() => worker.status().busy).toBe(1);
      finish('ignores', 'late');
      await client.enqueue(next.job);
      await expect.poll(() => completed.map((event) => event.job.name)).toEqual(['Record']);
      expect(failed).toHaveLength(2);
    },
  );

  conforms(
    'leaves a handler that outlives its timeout in its slot, in plain sight',
    ['worker roster'],
    async ({ client }) => {
      const { job, started, finish } = gatedJob({ timeout: '20ms', retry: 0 });
      const [id] = await client.enqueueMany(job, numbered('job', 2));
      await client.work({ jobs: [job], concurrency: 1 });
      await expect.poll(() => client.workers()).toMatchObject([{ running: [{ id, overdue: true }] }]);
      expect(started).toEqual(['job0']);
      finish('job0');
      await expect.poll(() => started).toEqual(['job0', 'job1']);
    },
  );

  conforms('keeps the newest dead jobs, up to the limit', ['listings'], async ({ open }) => {
    const client = await open({ deadSet: { maxJobs: 3 } });
    const job = failingJob({ retry: 0 });
    await client.enqueueMany(job, numbered('job', 8));
    await drain(client, { jobs: [job], concurrency: 4 });
    const { jobs } = await client.jobs({ state: 'dead' });
    expect(jobs.map(({ input }) => input)).toEqual(['job7', 'job6', 'job5']);
  });

  conforms('forgets dead jobs past their age when another dies', ['listings'], async ({ open }) => {
    const client = await open({ deadSet: { maxAge: '1s' } });
    const job = failingJob({ retry: 0 });
    await client.enqueue(job, 'old');
    const { dead } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => Date.now() - dead[0]?.job.diedAt).toBeGreaterThan(1000);
    await client.enqueue(job, 'new');
    await expect.poll(() => client.jobs({ state: 'dead' })).toMatchObject({ jobs: [{ input: 'new' }] });
  });

  conforms('lets retry: true on an enqueue beat a definition of 0', ['lookup by id'], async ({ client }) => {
    const job = defineJob({ name: 'Fails', retry: 0, run: () => Promise.reject(new Error('no')) });
    const id = await client.enqueue(job, null, { retry: true });
    await client.work({ jobs: [job] });
    await expect.poll(async () => (await client.job(id).get()).state).toBe('retrying');
  });
});
