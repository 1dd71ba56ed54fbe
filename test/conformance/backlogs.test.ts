// Chores never hold up work.
import { setTimeout as delay } from 'node:timers/promises';
import { defineJob } from 'fairturn';
import { expect, vi } from 'vitest';
import { drain, openClientWithClock } from '../support/clients.ts';
import { skewClock } from '../support/clock.ts';
import { sized } from '../support/effort.ts';
import { numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const DAY_MS = 86_400_000;
const SCHEDULES = sized(3000, 10_000);
const SLOW_STEP_MS = 500;

/** A client for which it is an hour ago. */
async function openEarlier(url) {
  const { client, passMinutes } = await openClientWithClock(url);
  passMinutes(-60);
  return client;
}

const sizeOf = async (client, queue) => (await client.queue(queue).stats()).waiting;

/** A fast machine clears thousands within a worker's head start, so these are slow while `isSlow` says so. */
async function slowChores(client, isSlow) {
  const store = await client.core.ready();
  const openSession = store.openSession.bind(store);
  vi.spyOn(store, 'openSession').mockImplementation((...args) => {
    const session = openSession(...args);
    const commit = session.upkeep.commit.bind(session.upkeep);
    session.upkeep.commit = async (commits) => {
      if (isSlow()) await delay(SLOW_STEP_MS);
      return commit(commits);
    };
    return session;
  });
}

forEachStore((conforms) => {
  conforms(
    'starts a waiting job before a long backlog of overdue ones has been moved',
    ['long delays'],
    async ({ client, url }) => {
      const count = sized(20_000, 40_000);
      await (await openEarlier(url)).enqueueMany('Old', numbered('old', count), {
        queue: 'other',
        delay: '1m',
      });
      const moved = [];
      const job = defineJob({
        name: 'Urgent',
        run: async () => void moved.push(await sizeOf(client, 'other')),
      });
      await client.enqueue(job);
      await slowChores(client, () => moved.length === 0);
      await client.work({ jobs: [job] });
      await expect.poll(() => moved).toHaveLength(1);
      expect(moved[0]).toBeLessThan(count / 2);
    },
  );

  conforms(
    'is not empty while jobs of its own are overdue behind such a backlog',
    ['long delays'],
    async ({ client, url }) => {
      const earlier = await openEarlier(url);
      const { job, ran } = recordingJob();
      await earlier.enqueueMany('Old', numbered('old', sized(6000, 15_000)), { queue: 'other', delay: '1m' });
      await earlier.enqueue(job, 'last', { delay: '2m' });
      await drain(client, { jobs: [job] });
      expect(ran).toEqual(['last']);
    },
  );

  conforms(
    'starts a waiting job before thousands of schedules have ticked, and ticks each once',
    ['recurring jobs'],
    async ({ client, open, url }) => {
      const ticked = [];
      const job = defineJob({
        name: 'Urgent',
        run: async () => void ticked.push(await sizeOf(client, 'ticks')),
      });
      const schedules = numbered('tick', SCHEDULES, { job, queue: 'ticks', every: '40m' });
      await drain(await openEarlier(url), { jobs: [job], schedules });
      await client.enqueue(job);
      const rivals = [client, await open()];
      for (const rival of rivals) await slowChores(rival, () => ticked.length === 0);
      await Promise.all(rivals.map((rival) => rival.work({ jobs: [job], schedules })));
      await expect
        .poll(async () => (await client.schedules()).filter(({ lastRunAt }) => lastRunAt).length, {
          interval: 500,
        })
        .toBe(SCHEDULES);
      expect(ticked).toHaveLength(1);
      expect(ticked[0]).toBeLessThan(SCHEDULES);
      expect(await sizeOf(client, 'ticks')).toBe(SCHEDULES);
    },
  );

  conforms(
    'goes on with schedules and rates after the clock was a day ahead for a moment',
    ['recurring jobs', 'limits'],
    async ({ client }) => {
      const { job, ran } = recordingJob();
      const ticksAfter = async (inputs) => {
        ran.length = 0;
        await expect.poll(() => ran).toEqual(expect.arrayContaining(inputs));
      };
      await client.queue('default').configure({ rate: { max: 1, per: '20ms' } });
      const schedules = [
        { job, input: 'every', every: '100ms' },
        { job, input: 'cron', cron: '* * * * * *' },
      ];
      await client.work({ jobs: [job], schedules });
      const restore = skewClock(DAY_MS);
      await ticksAfter(['every', 'cron']);
      restore();
      for (let round = 0; round < 2; round++) await ticksAfter(['every', 'cron']);
      for (const { nextRunAt } of await client.schedules())
        expect(nextRunAt - Date.now()).toBeLessThan(60_000);
    },
  );

  conforms(
    'puts right a due time that is more than a period off, on any worker',
    ['recurring jobs'],
    async ({ client, url }) => {
      const { job } = recordingJob();
      const options = { jobs: [job], schedules: [{ job, every: '1h' }] };
      const { client: ahead, passMinutes } = await openClientWithClock(url);
      passMinutes(24 * 60);
      await drain(ahead, options);
      await drain(client, options);
      const [{ nextRunAt }] = await client.schedules();
      expect(nextRunAt - Date.now()).toBeLessThanOrEqual(3_600_000);
    },
  );
});
