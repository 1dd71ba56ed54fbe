import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { z } from 'zod';
import { drain, openClientWithClock, recordingLogger } from '../support/clients.ts';
import { sized } from '../support/effort.ts';
import { recordingJob, waitingInputs } from '../support/jobs.ts';
import { expectRefusal } from '../support/refusals.ts';
import { remainsIn } from '../support/remains.ts';
import { forEachStore } from '../support/stores.ts';
import { AWKWARD_TEXTS } from '../support/texts.ts';

const NEEDS = ['recurring jobs'];
const HOURLY = { job: 'Digest', every: '1h' };
const bystander = defineJob({ name: 'Bystander', queue: 'elsewhere', run() {} });

/** Has workers that know none of the scheduled jobs do their chores. */
async function keep(client, workers = 1, options = {}) {
  const started = await Promise.all(
    Array.from({ length: workers }, () => client.work({ jobs: [bystander], ...options })),
  );
  await Promise.all(started.map((worker) => worker.catchUp()));
  await Promise.all(started.map((worker) => worker.stop()));
}

const keysOf = (schedules) => schedules.map(({ key }) => key);

forEachStore((conforms) => {
  conforms('is kept by a running worker, until it is deleted', NEEDS, async ({ client, url }) => {
    const { job, ran } = recordingJob();
    await client.work({ jobs: [job] });
    const schedule = client.schedule('digest:acme');
    await schedule.set({ job, every: '30ms', input: { days: 7 }, tenant: 'acme' });
    await expect.poll(() => ran.slice(0, 2)).toEqual([{ days: 7 }, { days: 7 }]);
    expect(await schedule.get()).toEqual({
      key: 'digest:acme',
      source: 'client',
      job: 'Record',
      queue: 'default',
      input: { days: 7 },
      tenant: 'acme',
      every: '30ms',
      nextRunAt: expect.any(Date),
      lastRunAt: expect.any(Date),
      lastJobId: expect.any(String),
      active: true,
    });
    expect([await schedule.delete(), await schedule.delete(), await schedule.get()]).toEqual([
      true,
      false,
      undefined,
    ]);
    await expect.poll(() => remainsIn(url)).toEqual([]);
  });

  conforms("copies the definition's defaults, for a worker that doesn't have it", NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url, { queues: { mail: { dynamic: true } } });
    const job = defineJob({
      name: 'Digest',
      queue: 'mail',
      priority: 4,
      cost: 9,
      retry: 0,
      keep: '1h',
      spread: true,
    });
    await client
      .schedule('d')
      .set({ job, cron: '0 7 * * 1', timezone: 'Europe/Paris', input: [1, 'cut \ud83d'] });
    const { nextRunAt } = await client.schedule('d').get();
    passMinutes(30 * 1440);
    await keep(client, 3);
    const { records } = await client.core.ready();
    const [entry, ...others] = await records.waiting('mail', 0, 10);
    expect(others).toEqual([]);
    expect(await client.queue('mail').peek()).toMatchObject([
      { name: 'Digest', priority: 4, cost: 9, input: [1, 'cut \ud83d'] },
    ]);
    expect(JSON.parse(entry.payload)).toMatchObject({
      retry: 0,
      fairturn_keep_ms: 3_600_000,
      fairturn_meta: { scheduledFor: nextRunAt.toISOString() },
    });
  });

  conforms('stores the input as it was at the call', NEEDS, async ({ client }) => {
    const input = {};
    await Promise.all(
      ['a', 'b'].map((key) => client.schedule(key).set({ ...HOURLY, input: Object.assign(input, { key }) })),
    );
    expect(await client.schedules({ limit: 2 })).toMatchObject([
      { input: { key: 'a' } },
      { input: { key: 'b' } },
    ]);
  });

  conforms('keeps the due time unless the timing changed', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    const schedule = client.schedule('d');
    const dueAfter = async (options) => {
      await schedule.set(options);
      return (await schedule.get()).nextRunAt.getTime();
    };
    const first = await dueAfter({ ...HOURLY, input: 'old', tenant: 'a' });
    passMinutes(61);
    expect(await dueAfter({ job: 'Other', every: '60m', input: 'new', tenant: 'b', key: 'd' })).toBe(first);
    expect([
      await client.schedules({ tenant: 'a' }),
      keysOf(await client.schedules({ tenant: 'b' })),
    ]).toEqual([[], ['d']]);
    await keep(client);
    expect(await waitingInputs(client)).toEqual(['new']);
    expect(await dueAfter({ ...HOURLY, every: '2h' })).toBe(first + 121 * 60_000);
  });

  for (const source of ['client', 'worker']) {
    conforms(
      `skips a tick while the last one's job has not ended, for a ${source}'s schedule`,
      NEEDS,
      async ({ url }) => {
        const { client, passMinutes } = await openClientWithClock(url);
        const schedules = [
          { job: defineJob({ name: 'Sync' }), every: '1h', queue: 'skips', overlap: 'skip' },
          { job: defineJob({ name: 'Sync' }), every: '1h', queue: 'piles' },
        ];
        if (source === 'client')
          for (const options of schedules) await client.schedule(options.queue).set(options);
        const tick = async () => {
          await keep(client, 2, source === 'worker' ? { schedules } : {});
          passMinutes(60);
        };
        const counts = () =>
          Promise.all(['skips', 'piles'].map(async (queue) => (await client.queue(queue).stats()).waiting));
        for (let n = 0; n < 4; n++) await tick();
        expect(await counts()).toEqual([1, 3]);
        const [{ id }] = await client.queue('skips').peek();
        await client.job(id).reschedule({ delay: '30d' });
        await tick();
        expect(await counts()).toEqual([0, 4]);
        await client.job(id).cancel();
        await tick();
        expect(await counts()).toEqual([1, 5]);
        expect((await client.schedules()).find(({ queue }) => queue === 'skips')).toMatchObject({
          source,
          overlap: 'skip',
        });
      },
    );
  }

  conforms('enqueues each of hundreds once, whichever workers race for them', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    const inputs = Array.from({ length: sized(450, 1000) }, (_, n) => n);
    await Promise.all(inputs.map((input) => client.schedule(`s${input}`).set({ ...HOURLY, input })));
    passMinutes(60);
    await keep(client, 4);
    await drain(client, { jobs: [bystander] });
    expect((await waitingInputs(client)).toSorted((a, b) => a - b)).toEqual(inputs);
  });

  conforms("pages by any text as a key, beside workers' own", NEEDS, async ({ client }) => {
    await keep(client, 1, {
      schedules: [{ job: bystander, every: '1m', tenant: 'a\0', input: 1, key: 'own' }],
    });
    const [own] = await client.schedules();
    expect(own).toMatchObject({ source: 'worker', tenant: 'a\0', input: 1 });
    const keys = [...AWKWARD_TEXTS, own.key];
    for (const [index, key] of keys.entries())
      await client.schedule(key).set({ ...HOURLY, tenant: index % 2 ? 'a' : 'a\0' });
    const paged = async (tenant) => {
      const all = [];
      for (let page; page?.length !== 0; all.push(...page))
        page = await client.schedules({ tenant, limit: 1, after: all.at(-1)?.key });
      return keysOf(all);
    };
    const sorted = (texts) => texts.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    expect(await paged()).toEqual(sorted([...keys, own.key]));
    expect(await paged('a\0')).toEqual(sorted([...keys.filter((_, index) => index % 2 === 0), own.key]));
    await client.schedule(own.key).delete();
    expect((await client.schedules())[0]).toEqual(own);
  });

  conforms('lists large inputs a few at a time, and ticks them all', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    const keys = Array.from({ length: 12 }, (_, n) => `s${n + 10}`);
    for (const key of keys)
      await client.schedule(key).set({ ...HOURLY, tenant: 't', input: 'x'.repeat(2 ** 20) });
    expect(keysOf(await client.schedules({ tenant: 't' }))).toEqual(keys);
    expect(keysOf(await client.schedules({ limit: 99 }))).toEqual(keys);
    passMinutes(60);
    await keep(client);
    expect(await client.queue('default').stats()).toMatchObject({ waiting: 12 });
  });

  conforms('puts right what a clock that was a day ahead put off', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    await Promise.all(Array.from({ length: 450 }, (_, n) => client.schedule(`s${n}`).set(HOURLY)));
    for (const minutes of [1440, -1440]) {
      passMinutes(minutes);
      await keep(client);
    }
    const latest = (await client.schedules()).at(-1);
    expect(latest.nextRunAt.getTime()).toBeLessThanOrEqual(client.core.clock.now() + 3_600_000);
    expect(await client.queue('default').stats()).toMatchObject({ waiting: 450 });
  });

  conforms('goes on past a damaged schedule, and says so', NEEDS, async ({ url }) => {
    const logger = recordingLogger();
    const { client, passMinutes } = await openClientWithClock(url, { logger });
    const { records } = await client.core.ready();
    const damaged = {
      unreadable: '{',
      refused: JSON.stringify({ ...HOURLY, queue: '', nextAtMs: 1, seenAtMs: 1 }),
    };
    for (const [key, value] of Object.entries(damaged))
      await records.commit([
        { effects: [{ kind: 'put', cell: { group: 'client-schedules', key }, value, dueAtMs: 1 }] },
      ]);
    await client.schedule('good').set({ ...HOURLY, input: 'good' });
    passMinutes(60);
    await keep(client);
    expect(await waitingInputs(client)).toEqual(['good']);
    expect(logger.lines.filter(({ level }) => level === 'warn')).toMatchObject([
      { key: 'unreadable' },
      { key: 'refused' },
    ]);
    expect(await client.schedule('unreadable').delete()).toBe(true);
  });

  conforms('refuses a mistake, and keeps the schedule as it was', NEEDS, async ({ open }) => {
    const client = await open({ maxJobBytes: 2000 });
    const job = defineJob({ name: 'Digest', input: z.number().or(z.string()) });
    const schedule = client.schedule('d');
    await schedule.set({ job, every: '1h', input: 1 });
    const before = await schedule.get();
    for (const [mistake, said, code] of [
      [{ cron: '* * * * *' }, 'either cron or every'],
      [{ every: undefined, cron: '61 * * * *' }, 'schedule "d": cron "61 * * * *" is not valid'],
      [{ every: undefined, cron: '@daily', timezone: 'Europe/Pariss' }, 'Did you mean "Europe/Paris"'],
      [{ overlap: 'wait' }, "overlap must be 'allow' or 'skip'"],
      [{ key: 'other' }, 'the handle has its own'],
      [{ job: '' }, 'must be a name'],
      [{ input: null }, 'does not fit', 'INVALID_INPUT'],
      [{ input: new Date() }, 'Date', 'INVALID_INPUT'],
      [{ input: 'x'.repeat(2000) }, 'maxJobBytes', 'JOB_TOO_LARGE'],
      [{ priority: 1 }, 'mark-dynamic', 'QUEUE_NOT_DYNAMIC'],
    ])
      await expectRefusal(() => schedule.set({ job, every: '1h', input: 2, ...mistake }), said, code);
    await expectRefusal(() => client.schedule(''), 'must be text of 1 to 1024 characters');
    await expectRefusal(() => client.schedules({ limit: 0 }), 'limit must be a positive whole number');
    await expectRefusal(() => client.schedules('acme'), 'must be an object of options');
    expect(await schedule.get()).toEqual(before);
  });
});
