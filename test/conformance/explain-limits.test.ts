// Limits of an hour make the right estimate exact, however slow the machine.
import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { doublingJob, FLOWS, parentJob, suspend } from '../support/flows.ts';
import { gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['lookup by id', 'worker roster', 'limits'];
const hourly = (max) => ({ max, per: '1h' });

async function explained(client, id) {
  const explanation = await client.job(id).explain();
  return { ...explanation, hours: Math.round(explanation.etaMs / 360_000) / 10 };
}

/** Enqueues the items, and gives their ids once a worker has run as many as the limits allow. */
async function runUntilHeld(client, settings, items, starts) {
  const { job, ran } = recordingJob();
  await client.queue('default').configure(settings);
  const ids = await client.enqueueMany(job, items);
  await client.work({ jobs: [job] });
  await expect.poll(() => ran).toHaveLength(starts);
  await expect.poll(() => client.queue('default').stats()).toMatchObject({ running: 0 });
  return ids;
}

forEachStore((conforms) => {
  for (const [limit, max, words] of [
    [
      'rate',
      4,
      'The queue "default" has used its 4 starts in 60 min (a rate limit), and has room again in 60 min.',
    ],
    ['budget', 45, 'The queue "default" has too little left of its budget of 45 in 60 min'],
    [
      'tenantRate',
      4,
      'The tenant "k" has used its 4 starts in 60 min (a rate limit), and has room again in 60 min.',
    ],
    ['tenantBudget', 45, 'The tenant "k" has too little left of its budget of 45 in 60 min'],
  ]) {
    conforms(`names the ${limit}, and counts its windows`, NEEDS, async ({ client }) => {
      const items = numbered('k', 24, { tenant: 'k', cost: 10 });
      const ids = await runUntilHeld(client, { dynamic: true, [limit]: hourly(max) }, items, 4);
      const message = expect.stringContaining(words);
      for (const [index, hours] of [
        [4, 1],
        [7, 1],
        [8, 2],
        [23, 5],
      ])
        expect(await explained(client, ids[index])).toMatchObject({
          reason: 'rate-limit',
          message,
          ahead: index - 4,
          hours,
        });
    });
  }

  for (const [limit, tenant] of [['budget'], ['tenantBudget', 'acme']]) {
    conforms(
      `counts nothing of a ${limit} for parents that resume`,
      [...NEEDS, ...FLOWS],
      async ({ client }) => {
        const { job: double } = doublingJob();
        const parent = parentJob((_, job) => job.child('double', double, 1));
        await client.queue('default').configure({ dynamic: Boolean(tenant) });
        const ids = await client.enqueueMany(parent, numbered('parent', 5), { tenant });
        await drain(client, { jobs: [parent] });
        await drain(client, { jobs: [double] });
        await client.queue('default').configure({ [limit]: hourly(1) });
        const behind = await client.enqueue(parent, undefined, { tenant });
        await client.work({ jobs: [], queues: ['default'], strategy: () => ({ next: () => [] }) });
        for (const id of [...ids, behind]) expect(await explained(client, id)).toMatchObject({ hours: 0 });
      },
    );
  }

  conforms(
    'says whose start it estimates, for a job that waits for another',
    [...NEEDS, ...FLOWS],
    async ({ client }) => {
      const { job: double } = doublingJob();
      const parent = parentJob((_, job) => job.child('double', double, 1));
      await client.queue('kids').pause({ for: '1h' });
      const id = await suspend(client, [parent], undefined, { sequence: 's' });
      const behind = await client.enqueue(parent, undefined, { sequence: 's' });
      const [, second] = await client.enqueueMany(double, numbered('kid', 2), { sequence: 's' });
      await client.work({ jobs: [double] });
      for (const waiter of [id, behind, second])
        expect((await client.job(waiter).explain()).message).toMatch(
          /Double (\w+)\. .* Double \1 should start in about 60 min\.$/,
        );
    },
  );

  conforms('counts the windows of a rate that has not been reached yet', NEEDS, async ({ client }) => {
    await client.queue('default').configure({ rate: hourly(10) });
    const ids = await client.enqueueMany('Job', numbered('job', 60));
    await client.work({ jobs: [], queues: ['default'], strategy: () => ({ next: () => [] }) });
    expect(await explained(client, ids[55])).toMatchObject({ reason: 'jobs-ahead', hours: 5 });
  });

  conforms(
    "counts other tenants' jobs only as far as their own limits let them start",
    NEEDS,
    async ({ client }) => {
      await client.queue('default').configure({ dynamic: true });
      await client
        .queue('default')
        .tenant('slow')
        .configure({ rate: hourly(1) });
      await client.queue('default').tenant('paused').pause();
      const items = ['slow', 'paused', 'k'].flatMap((tenant) => numbered(tenant, 40, { tenant }));
      const ids = await runUntilHeld(client, { rate: hourly(5) }, items, 5);
      // Four of each hour's five starts are for k.
      expect(await explained(client, ids.at(-1))).toMatchObject({
        reason: 'rate-limit',
        ahead: 35,
        hours: 9,
      });
    },
  );

  conforms("shares the queue's budget between tenants by cost", NEEDS, async ({ client }) => {
    const items = [
      ...numbered('A', 20, { tenant: 'a', cost: 100 }),
      ...numbered('b', 200, { tenant: 'b', cost: 10 }),
    ];
    const ids = await runUntilHeld(
      client,
      { dynamic: true, budget: hourly(200), tenantRate: hourly(999) },
      items,
      11,
    );
    // Each hour starts one job of a and ten of b. The estimate goes by their mean cost.
    const { hours } = await explained(client, ids[20 + 155]);
    expect(Math.abs(hours - 15)).toBeLessThanOrEqual(2);
  });

  conforms(
    "goes by the cost of the job that is next, and not of a paused tenant's",
    NEEDS,
    async ({ client }) => {
      await client.queue('default').configure({ dynamic: true });
      await client.queue('default').tenant('paused').pause();
      const items = [
        { tenant: 'paused', priority: 1 },
        { tenant: 'k', cost: 50 },
        { tenant: 'k', cost: 90, expiresIn: '30m' },
      ];
      const ids = await runUntilHeld(client, { budget: hourly(100) }, items, 1);
      const message = expect.stringContaining('It will have expired by then');
      expect(await explained(client, ids[2])).toMatchObject({ reason: 'rate-limit', hours: 1, message });
    },
  );

  conforms('gives a tenant that was paused no credit, and no debt either', NEEDS, async ({ client }) => {
    const { job, ran } = recordingJob();
    const queue = client.queue('default');
    await queue.configure({ dynamic: true, rate: hourly(100) });
    await queue.tenant('k').pause();
    await client.enqueueMany(job, numbered('k', 20, { tenant: 'k' }));
    const others = await client.enqueueMany(job, numbered('o', 200, { tenant: 'o' }));
    await client.work({ jobs: [job] });
    await expect.poll(() => ran).toHaveLength(100);
    const late = await client.enqueue(job, 'late', { tenant: 'k' });
    await queue.tenant('k').resume();
    expect((await client.job(late).explain()).ahead).toBeCloseTo(40, -0.5);
    expect((await client.job(others[110]).explain()).ahead).toBeCloseTo(21, -0.5);
  });

  conforms('estimates from a sample of many tenants', NEEDS, async ({ client }) => {
    const items = Array.from({ length: 3000 }, (_, index) => ({ tenant: `t${index % 1000}` }));
    const ids = await runUntilHeld(
      client,
      { dynamic: true, rate: hourly(100), tenantRate: hourly(9) },
      items,
      100,
    );
    const { ahead, hours } = await explained(client, ids[2550]);
    expect(Math.abs(ahead - 2450)).toBeLessThan(25);
    expect(hours).toBe(25);
  });

  for (const hold of ['tenant', 'queue']) {
    conforms(
      `explains the hold of a ${hold} as a rate limit, and its pause as a pause`,
      NEEDS,
      async ({ client }) => {
        const job = defineJob({ name: 'Call', run: (_, job) => job.snooze('2h', { hold }) });
        const queue = client.queue('default');
        const stopped = hold === 'queue' ? queue : queue.tenant('k');
        await queue.configure({ dynamic: true, tenantConcurrency: 1 });
        const [, id] = await client.enqueueMany(job, numbered('k', 2, { tenant: 'k' }));
        await client.work({ jobs: [job] });
        await expect.poll(() => stopped.stats()).toHaveProperty('heldUntil');
        const message = expect.stringMatching(
          new RegExp(`^The ${hold} "\\w+" is on a hold .* opens in (2 h|120 min)`),
        );
        expect(await explained(client, id)).toMatchObject({
          reason: 'rate-limit',
          message,
          ahead: 1,
          hours: 2,
        });

        await stopped.pause({ for: '3h' });
        expect(await explained(client, id)).toMatchObject({
          reason: 'paused',
          message: expect.stringContaining('resumes in 3 h'),
          hours: 3,
        });
        await stopped.pause();
        const endless = await client.job(id).explain();
        expect(endless).toMatchObject({
          reason: 'paused',
          message: expect.stringContaining('no estimate, because the pause has no end'),
        });
        expect(endless).not.toHaveProperty('etaMs');
      },
    );
  }

  conforms(
    "estimates under a tenant's cap once a job has ended, but not while one overruns, and says why",
    NEEDS,
    async ({ client }) => {
      const { job, started, finish } = gatedJob();
      await client.queue('default').configure({ dynamic: true, tenantConcurrency: 1 });
      const ids = await client.enqueueMany(job, numbered('k', 200, { tenant: 'k' }));
      const explain = (index) => client.job(ids[index]).explain();
      await client.work({ jobs: [job] });
      await expect.poll(() => started).toHaveLength(1);
      const early = await explain(19);
      expect(early.message).toContain("no estimate, because its workers haven't yet finished a job");
      expect(early).not.toHaveProperty('etaMs');

      finish('k0');
      await expect.poll(async () => (await explain(19)).message).toContain('far longer than usual');
      expect(await explain(19)).not.toHaveProperty('etaMs');

      // That long job raises the usual time, so the third can run for some seconds before it too overruns.
      finish('k1');
      await expect.poll(() => started).toHaveLength(3);
      await expect
        .poll(async () => {
          const [near, far] = await Promise.all([19, 199].map(explain));
          return far.etaMs / near.etaMs;
        })
        .toBeGreaterThan(5);
      expect(await explain(199)).toMatchObject({ reason: 'concurrency-limit', ahead: 196 });
    },
  );
});
