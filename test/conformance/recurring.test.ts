import { fork } from 'node:child_process';
import { once } from 'node:events';
import { defineJob } from 'fairturn';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { connectWithClock } from '../../dist/client/connect.js';
import { drain, recordingLogger } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['recurring jobs'];
const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const TICKER = new URL('../fixtures/programs/ticker.mjs', import.meta.url);

/** Runs two workers at each of `times`, as after a deploy, and gives the ticks that ran. */
async function ticksAcrossRestarts(url, schedule, times) {
  const ticks = [];
  const job = defineJob({
    name: 'Tick',
    run: (_, { meta }) => void ticks.push(Date.parse(meta.scheduledFor)),
  });
  for (const now of times) {
    const clock = { now: () => now, after: () => () => {} };
    await using client = await connectWithClock({ url, logger: recordingLogger() }, clock);
    await Promise.all([1, 2].map(() => drain(client, { jobs: [job], schedules: [{ job, ...schedule }] })));
  }
  return ticks;
}

async function startTicker(url, every) {
  const child = fork(TICKER, [url, every], { stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
  onTestFinished(() => child.kill('SIGKILL'));
  await once(child, 'message');
  return child;
}

forEachStore((conforms) => {
  conforms(
    'enqueues ticks with their input and priority, and lists the next run',
    NEEDS,
    async ({ client }) => {
      const seen = [];
      const job = defineJob({
        name: 'Tick',
        run: (input, { priority }) => void seen.push([input, priority]),
      });
      await client.queue('default').configure({ dynamic: true });
      const schedules = [
        { job: 'Tick', every: '50ms', input: 'often', priority: 7 },
        { job, cron: '0 0 29 2 *', timezone: 'Asia/Tokyo' },
      ];
      await client.work({ jobs: [job], schedules });
      await expect
        .poll(() => seen.slice(0, 2))
        .toEqual([
          ['often', 7],
          ['often', 7],
        ]);

      const [often, rare] = await client.schedules();
      expect(often).toMatchObject({
        job: 'Tick',
        queue: 'default',
        every: '50ms',
        lastRunAt: expect.any(Date),
        active: true,
      });
      expect(rare.nextRunAt.toISOString()).toMatch(/-02-28T15:00:00/);
    },
  );

  conforms(
    'keeps an interval through daily restarts, and makes up a run that was missed',
    NEEDS,
    async ({ url }) => {
      const start = Date.now();
      // The workers are down from a minute before the 14th day until a minute after it.
      const days = Array.from({ length: 23 }, (_, day) => start + day * DAY);
      const times = days.flatMap((time, day) => (day === 14 ? [time - MINUTE, time + MINUTE] : [time]));
      expect(await ticksAcrossRestarts(url, { every: '7d' }, times)).toEqual([days[7], days[14], days[21]]);
    },
  );

  conforms('makes up one run after a long outage', NEEDS, async ({ url }) => {
    const start = Date.parse('2031-01-01T00:30Z');
    const ticks = await ticksAcrossRestarts(url, { cron: '0 * * * *' }, [
      start,
      start + 9 * DAY,
      start + 9 * DAY + MINUTE,
    ]);
    expect(ticks).toEqual([start + 30 * MINUTE]);
  });

  conforms(
    'enqueues each tick once while three processes are killed and restarted',
    NEEDS,
    async ({ url, client }) => {
      const tickers = await Promise.all([0, 1, 2].map(() => startTicker(url, '1s')));
      const ticks = client.queue('ticks');
      for (const victim of [2, 0, 0, 1, 2, 1]) {
        tickers[victim].kill('SIGKILL');
        tickers[victim] = await startTicker(url, '1s');
      }
      await expect.poll(async () => (await ticks.stats()).waiting).toBeGreaterThanOrEqual(4);
      for (const ticker of tickers) ticker.kill('SIGKILL');

      const jobs = await ticks.peek();
      const times = jobs.map(({ meta }) => Date.parse(meta.scheduledFor));
      // A tick that a stall made late stands for those that fell due meanwhile.
      const nextTimes = jobs.map(
        ({ enqueuedAt }, index) => times[index] + (Math.floor((enqueuedAt - times[index]) / 1000) + 1) * 1000,
      );
      expect(times.slice(1)).toEqual(nextTimes.slice(0, -1));
      expect(times).toEqual([...new Set(times)]);
    },
  );

  conforms('refuses a mistaken schedule before it takes any job', NEEDS, async ({ client }) => {
    const { job, ran } = recordingJob({ name: 'Report', input: z.number() });
    await client.enqueue(job, 1);
    const mistakes = [
      { cron: '61 * * * *', message: /schedules\[0\].*cron "61 \* \* \* \*" is not valid/ },
      { cron: '0 0 30 2 *', message: /no date matches/ },
      { cron: '2031-01-01T00:00:00', message: /is not valid/ },
      {
        cron: '* * * * *',
        timezone: 'Europe/Pariss',
        message: /"Europe\/Pariss".*Did you mean "Europe\/Paris"/,
      },
      { every: '1m', job: 'Reprot', message: /"Reprot".*Did you mean "Report"/ },
      { every: '1m', cron: '* * * * *', message: /either cron or every/ },
      { every: 60, message: /every must be a duration/ },
      { every: '1m', input: 'text', message: /does not fit/ },
      { every: '1m', priority: 1, message: /mark-dynamic/ },
    ];
    for (const { message, ...mistake } of mistakes) {
      await expect(client.work({ jobs: [job], schedules: [{ job, input: 1, ...mistake }] })).rejects.toThrow(
        message,
      );
    }
    const hourly = { job, input: 1, every: '1h' };
    await expect(
      client.work({ jobs: [job], schedules: [hourly, { ...hourly, every: '60m' }] }),
    ).rejects.toThrow('schedules[1]: repeats schedules[0]');
    expect(ran).toEqual([]);
  });
});
