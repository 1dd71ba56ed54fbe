import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain, openClientWithClock } from '../support/clients.ts';
import { failingJob, numbered } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['listings'];
const [MINUTE, DAY] = [60_000, 86_400_000];

async function totals(client, query?) {
  const buckets = await client.history(query);
  return ['completed', 'failed', 'dead'].map((sum) => buckets.reduce((all, bucket) => all + bucket[sum], 0));
}

/** Every page, as inputs. */
async function listed(client, query) {
  const inputs = [];
  for (let cursor, isFirst = true; isFirst || cursor; isFirst = false) {
    const page = await client.jobs({ ...query, cursor });
    inputs.push(...page.jobs.map(({ input }) => input));
    cursor = page.cursor;
  }
  return inputs;
}

forEachStore((conforms) => {
  conforms(
    'history counts endings from every worker, by queue and by name',
    NEEDS,
    async ({ client, open }) => {
      const jobs = [defineJob({ name: 'Ok', run() {} }), failingJob({ retry: 1, backoff: () => 0 })];
      expect(await client.history()).toEqual([]);
      await client.enqueueMany('Ok', [...numbered('a', 30), ...numbered('b', 5, { queue: 'other' })]);
      await client.enqueueMany('Failing', [{}, {}, { retry: false, queue: 'other' }]);
      await client.enqueue('Ok', 1, { expiresIn: '1ms' });
      await client.job(await client.enqueue('Ok')).cancel();
      const options = { jobs, queues: ['default', 'other'] };
      await Promise.all([client, await open()].map((each) => drain(each, options)));

      expect(await totals(client)).toEqual([35, 5, 2]);
      expect(await totals(client, { queue: 'other' })).toEqual([5, 1, 0]);
      expect(await totals(client, { name: 'Failing' })).toEqual([0, 5, 2]);
      expect(await totals(client, { name: 'Ok', queue: 'default' })).toEqual([30, 0, 0]);
      expect(await totals(client, { since: new Date(0) })).toEqual([35, 5, 2]);
      expect(await client.history({ name: 'Other' })).toEqual([]);
    },
  );

  conforms('history is by the minute for a day, and by the hour for 30 days', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    const job = defineJob({ name: 'Slow', run: (minutes) => void passMinutes(minutes) });
    await client.enqueueMany(job, [{ input: 0 }, { input: 0 }]);
    const firstMs = passMinutes(1);
    await drain(client, { jobs: [job] });
    await client.enqueue(job, 120);
    await drain(client, { jobs: [job] });
    const lastMs = passMinutes(0);

    const bucketAt = (ms, span) => ({
      from: new Date(ms - (ms % span)),
      to: new Date(ms - (ms % span) + span),
    });
    const bucketsOf = (span) => [
      { ...bucketAt(firstMs, span), completed: 2, failed: 0, dead: 0, meanWaitMs: MINUTE, meanRunMs: 0 },
      { ...bucketAt(lastMs, span), completed: 1, failed: 0, dead: 0, meanWaitMs: 0, meanRunMs: 120 * MINUTE },
    ];
    const [first, last] = bucketsOf(MINUTE);
    expect(await client.history()).toEqual([first, last]);
    expect(await client.history({ since: first.to })).toEqual([last]);
    expect(await client.history({ since: first.from, until: last.from })).toEqual([first]);
    const nowMs = passMinutes(29 * 24 * 60);
    expect(await client.history()).toEqual([]);
    expect(await client.history({ since: new Date(nowMs - 30 * DAY) })).toEqual(bucketsOf(60 * MINUTE));
    passMinutes(2 * 24 * 60);
    expect(await client.history({ since: new Date(0) })).toEqual([]);
  });

  conforms(
    "history has room for only so many names, and a queue's total has them all",
    NEEDS,
    async ({ url }) => {
      const { client } = await openClientWithClock(url);
      const jobs = Array.from({ length: 600 }, (_, index) => defineJob({ name: `Job${index}`, run() {} }));
      for (const some of [jobs.slice(0, 300), jobs.slice(300)]) {
        await Promise.all(some.map((job) => client.enqueue(job)));
        await drain(client, { jobs, concurrency: 50 });
      }
      expect(await totals(client, { queue: 'default' })).toEqual([600, 0, 0]);
      const counted = await Promise.all(
        jobs.map(({ name }) => client.history({ name, since: new Date(Date.now() - 2 * MINUTE) })),
      );
      expect(counted.flat()).toHaveLength(199);
    },
  );

  conforms('lists kept jobs by their endings, whatever their keeps', NEEDS, async ({ client }) => {
    const jobs = ['1h', '1d'].map((keep) => defineJob({ name: `For${keep}`, keep, run() {} }));
    for (const [index, job] of [jobs[1], jobs[0], jobs[1], jobs[0]].entries())
      await client.enqueue(job, index);
    await drain(client, { jobs });
    expect(await listed(client, { state: 'completed', limit: 3 })).toEqual([3, 2, 1, 0]);
  });

  for (const [state, job] of Object.entries({
    completed: defineJob({ name: 'Kept', keep: '1h', run() {} }),
    dead: failingJob({ retry: 0 }),
  })) {
    conforms(`lists the ${state} jobs that ended from since to before until`, NEEDS, async ({ client }) => {
      await client.enqueueMany(job, numbered('j', 450));
      await drain(client, { jobs: [job], concurrency: 10 });
      const { jobs } = await client.jobs({ state, limit: 1000 });
      const times = jobs.map(({ endedAt }) => endedAt.getTime());
      expect(times).toEqual(times.toSorted((a, b) => b - a));
      const [since, until] = [jobs[400].endedAt, jobs[50].endedAt];
      const inputsWhere = (test) => jobs.filter(({ endedAt }) => test(endedAt)).map(({ input }) => input);
      expect(await listed(client, { state, since })).toEqual(inputsWhere((at) => at >= since));
      expect(await listed(client, { state, until })).toEqual(inputsWhere((at) => at < until));
      expect(await listed(client, { state, since, until })).toEqual(
        inputsWhere((at) => at >= since && at < until),
      );
      expect(await listed(client, { state, until: new Date(0) })).toEqual([]);
    });
  }

  conforms(
    "searches names and errors' messages, in any case and as plain text",
    NEEDS,
    async ({ client }) => {
      const run = (message) => Promise.reject(new Error(message));
      const jobs = ['SendÉmail', 'Charge'].map((name) => defineJob({ name, retry: 0, run }));
      await client.enqueue(jobs[0], 'Timed out');
      await client.enqueue(jobs[1], 'no émail (100%)');
      await client.enqueue(jobs[1], 'declined');
      await drain(client, { jobs });
      const found = (search) => listed(client, { state: 'dead', search }).then((inputs) => inputs.sort());
      expect(await found('ÉMAIL')).toEqual(['Timed out', 'no émail (100%)']);
      expect(await found('%)')).toEqual(['no émail (100%)']);
      expect(await found('.*')).toEqual([]);
      expect(await client.retryJobs({ state: 'dead', search: 'timed', since: new Date(0) })).toBe(1);
    },
  );

  conforms('refuses a period that makes no sense', NEEDS, async ({ client }) => {
    const [since, until] = [new Date(2000), new Date(1000)];
    await expect(client.history({ since, until })).rejects.toThrow(/history: since, .* is after until/);
    await expect(client.history({ since: '1h' })).rejects.toThrow('history: since must be a valid Date');
    await expect(client.jobs({ state: 'waiting', since })).rejects.toThrow('waiting jobs have not');
    await expect(client.deleteJobs({ state: 'retrying', until })).rejects.toThrow('retrying jobs have not');
  });
});
