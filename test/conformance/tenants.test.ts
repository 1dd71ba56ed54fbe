import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { sized } from '../support/effort.ts';
import { numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['dynamic queues'];
const DYNAMIC = { queues: { default: { dynamic: true } } };

/** Runs jobs on one slot until `length` have run, and gives their inputs. `after` acts while each one runs. */
async function runSome(client, length, after = async () => {}) {
  const ran = [];
  const job = defineJob({
    name: 'Any',
    async run(input) {
      if (ran.push(input) === length) void worker.stop();
      await after(input);
    },
  });
  const worker = await client.work({ jobs: [job], concurrency: 1 });
  await worker.stopped;
  return ran;
}

const initials = (inputs) => inputs.map((input) => input[0]).join('');

forEachStore((conforms) => {
  conforms("alternates a newcomer with another tenant's flood", NEEDS, async ({ open }) => {
    const client = await open(DYNAMIC);
    await client.enqueueMany('Any', numbered('a', sized(10_000, 100_000), { tenant: 'a' }));
    await client.enqueueMany('Any', numbered('urgent', 20, { tenant: 'a', priority: 5 }));
    expect((await runSome(client, 22)).slice(-2)).toEqual(['a0', 'a1']);
    await client.enqueueMany('Any', numbered('b', 3, { tenant: 'b' }));
    expect(initials(await runSome(client, 9))).toMatch(/^a{0,2}bababa+$/);
  });

  for (const [whose, tenant] of [
    ["another tenant's backlog", 'a'],
    ['a backlog with no tenant', undefined],
  ]) {
    conforms(
      `shares turns between ${whose} and a tenant that adds one job at a time`,
      NEEDS,
      async ({ open }) => {
        const client = await open(DYNAMIC);
        const trickle = () => client.enqueue('Any', 'b', { tenant: 'b' });
        await client.enqueueMany('Any', numbered('a', 50, { tenant }));
        await trickle();
        const ran = await runSome(client, 30, (input) => input === 'b' && trickle());
        expect(initials(ran)).toMatch(/^(ab){15}$|^(ba){15}$/);
      },
    );

    conforms(
      `gives a heavy tenant that adds one job at a time only its share against ${whose}`,
      NEEDS,
      async ({ open }) => {
        const client = await open(DYNAMIC);
        const trickle = () => client.enqueue('Any', 'b', { tenant: 'b', tenantWeight: 3 });
        await client.enqueueMany('Any', numbered('a', 50, { tenant }));
        await trickle();
        const ran = await runSome(client, 40, (input) => input === 'b' && trickle());
        expect(initials(ran)).not.toMatch(/aaa|bbbbb/);
      },
    );
  }

  conforms(
    'gives turns in the ratio of tenantWeight, and lets priority overrule them',
    NEEDS,
    async ({ open }) => {
      const client = await open(DYNAMIC);
      await client.enqueueMany('Any', numbered('free', 3, { tenant: 'free' }));
      await client.enqueueMany('Any', numbered('paid', 9, { tenant: 'paid', tenantWeight: 3 }));
      await client.enqueue('Any', '!', { tenant: 'free', priority: 1 });
      const order = initials(await waitingInputs(client));
      expect(order[0]).toBe('!');
      expect(
        order
          .slice(1)
          .match(/..../g)
          .map((round) => round.replaceAll('p', '')),
      ).toEqual(['f', 'f', 'f']);
    },
  );

  conforms('gives a tenant no credit for the time that it was idle', NEEDS, async ({ open }) => {
    const client = await open(DYNAMIC);
    await client.enqueue('Any', 'b', { tenant: 'b' });
    await client.enqueueMany('Any', numbered('a', 40, { tenant: 'a' }));
    await runSome(client, 20);
    await client.enqueueMany('Any', numbered('b', 10, { tenant: 'b' }));
    expect(initials(await runSome(client, 10))).toMatch(/^(ab){5}$|^(ba){5}$/);
  });

  conforms(
    'gives a newcomer none of the turns of jobs that were cancelled or re-scored',
    NEEDS,
    async ({ open }) => {
      const client = await open(DYNAMIC);
      const ids = await client.enqueueMany('Any', numbered('a', 25, { tenant: 'a' }));
      for (const id of ids.slice(0, 10)) await client.job(id).cancel();
      for (const id of ids.slice(10, 20)) await client.job(id).setPriority(-1);
      await client.enqueueMany('Any', numbered('b', 5, { tenant: 'b' }));
      expect(initials(await waitingInputs(client))).toMatch(/^(ab){5}|^(ba){5}/);
    },
  );

  conforms('refuses tenantWeight where there are no turns', NEEDS, async ({ client }) => {
    const enqueue = () => client.enqueue('Any', 1, { tenant: 'a', tenantWeight: 2 });
    await expect(enqueue()).rejects.toMatchObject({ code: 'QUEUE_NOT_DYNAMIC' });
    await client.queue('default').configure({ dynamic: true, agingPerMinute: 1 });
    await expect(enqueue()).rejects.toThrow(/tenantWeight .* a queue that ages/);
    expect(await waitingInputs(client)).toEqual([]);
  });

  conforms(
    'treats any text as the name of a tenant, and keeps them all apart',
    [...NEEDS, 'limits'],
    async ({ client }) => {
      const tenants = [
        '',
        ' ',
        ':',
        '::',
        'a',
        'A',
        'a\0',
        'a\0b',
        'a\n',
        '*',
        '%',
        '"',
        '\\',
        '1',
        '1.0',
        '01',
        'null',
        '__proto__',
        "'; DROP TABLE jobs; --",
        ']] redis.call("FLUSHALL") --',
        '{a}',
        '\u00e9',
        'e\u0301',
        '🎉',
        '"tenant":"a"',
        'x'.repeat(256),
      ];
      const { job, ran } = recordingJob();
      const queue = client.queue('default');
      await client.enqueueMany(
        job,
        tenants.flatMap((tenant) => Array(2).fill({ input: tenant, tenant })),
      );
      await queue.configure({ dynamic: true, tenantConcurrency: 1 });
      await client.enqueueMany(
        job,
        tenants.map((tenant) => ({ input: tenant, tenant })),
      );

      const threeRounds = [...tenants, ...tenants, ...tenants];
      expect((await queue.peek()).map(({ tenant }) => tenant)).toEqual(threeRounds);
      for (const tenant of tenants)
        expect((await client.jobs({ state: 'waiting', tenant })).jobs).toMatchObject(
          Array(3).fill({ input: tenant }),
        );
      await drain(client, { jobs: [job], concurrency: 100 });
      expect(ran.toSorted()).toEqual(threeRounds.toSorted());
    },
  );
});
