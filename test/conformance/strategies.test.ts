import { defineJob, strictPriority } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { eventsOf, gatedJob, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const WEIGHTS = { queue1: 10, queue2: 5, queue3: 1 };
const WEIGHTED = Object.entries(WEIGHTS);

/** Each job's input is the name of its queue. */
function fill(client, job, sizes) {
  const items = Object.entries(sizes).flatMap(([queue, size]) => Array(size).fill({ input: queue, queue }));
  return client.enqueueMany(job, items);
}

const countOf = (ran, queue) => ran.filter((name) => name === queue).length;

forEachStore((conforms) => {
  conforms('ramps weighted queues up as 1, 2, 3, 1, 1, 2, 2, 3', ['exact order'], async ({ client }) => {
    const { job, ran } = recordingJob();
    await fill(client, job, { queue1: 8, queue2: 8, queue3: 8 });
    await drain(client, { jobs: [job], queues: WEIGHTED });
    expect(ran.slice(0, 8)).toEqual([1, 2, 3, 1, 1, 2, 2, 3].map((digit) => `queue${digit}`));
  });

  const MIXES = {
    'on their own': WEIGHTED,
    'among empty queues and tiers': [
      { name: 'above', tier: 1 },
      ['empty1', 20],
      ...WEIGHTED.toSpliced(1, 0, ['empty2', 3]),
      { name: 'below', tier: -1 },
    ],
  };
  for (const [mix, queues] of Object.entries(MIXES)) {
    for (const concurrency of [1, 10, 100]) {
      const title = `shares jobs 10:5:1 between full queues ${mix}, at concurrency ${concurrency}`;
      conforms(title, ['exact order'], async ({ client }) => {
        const { job, ran } = recordingJob();
        const [from, to] = [160, concurrency === 100 ? 1760 : 480];
        const sizes = WEIGHTED.map(([queue, weight]) => [queue, (to * weight) / 16 + 60]);
        await fill(client, job, { ...Object.fromEntries(sizes), below: 5 });
        await drain(client, { jobs: [job], queues, concurrency });

        for (const [queue, weight] of WEIGHTED) {
          const ofDue = countOf(ran.slice(from, to), queue) / (((to - from) * weight) / 16);
          expect(Math.abs(ofDue - 1), queue).toBeLessThanOrEqual(0.1);
        }
        expect(ran.slice(0, -5)).not.toContain('below');
      });
    }
  }

  conforms(
    'works through strict queues by weight, and equal weights as listed',
    ['exact order'],
    async ({ client }) => {
      const { job, ran } = recordingJob();
      await fill(client, job, { low: 2, high: 2, b: 2, a: 2 });
      const queues = ['low', ['b', 5], ['a', 5], ['empty', 7], ['high', 9]];
      await drain(client, { jobs: [job], queues, strategy: strictPriority, concurrency: 3 });
      expect(ran).toEqual(['high', 'high', 'b', 'b', 'a', 'a', 'low', 'low']);
    },
  );

  for (const [how, options] of Object.entries({
    'strict priority': { queues: ['high', 'low'], strategy: strictPriority },
    'a higher tier': { queues: [['low', 100], { name: 'high', tier: 1 }] },
  })) {
    conforms(`starts a new job ahead of a lower queue's backlog, under ${how}`, [], async ({ client }) => {
      const ran = [];
      const job = defineJob({
        name: 'Slow',
        async run(input) {
          if (ran.push(input) === 3) await fill(client, job, { high: 1 });
          if (!ran.includes('high')) await new Promise((resolve) => setTimeout(resolve, 20));
        },
      });
      await fill(client, job, { low: 60 });
      await client.work({ jobs: [job], concurrency: 1, ...options });
      await expect.poll(() => ran).toContain('high');
      expect(ran.indexOf('high')).toBeLessThan(50);
    });
  }

  conforms(
    'puts a strict queue above weighted ones without resetting their round',
    ['exact order'],
    async ({ client }) => {
      const ran = [];
      const job = defineJob({
        name: 'Mixed',
        run: (input) => ran.push(input) === 150 && fill(client, job, { mailer: 1 }),
      });
      await fill(client, job, { mailer: 3, queue1: 150, queue2: 90, queue3: 30 });
      await drain(client, { jobs: [job], queues: [...WEIGHTED, { name: 'mailer', tier: 1 }] });

      expect(ran.flatMap((queue, index) => (queue === 'mailer' ? [index] : []))).toEqual([0, 1, 2, 150]);
      const others = ran.filter((queue) => queue !== 'mailer');
      for (let start = 110; start < 180; start++) {
        const round = others.slice(start, start + 16);
        expect(WEIGHTED.map(([queue]) => countOf(round, queue))).toEqual([10, 5, 1]);
      }
    },
  );

  for (const [name, strategy] of Object.entries({ weightedRoundRobin: undefined, strictPriority })) {
    conforms(
      `leaves an empty queue alone for emptyDelay, under ${name}`,
      ['exact order'],
      async ({ client }) => {
        const job = defineJob({ name: 'Timed', run: () => Date.now() });
        await fill(client, job, { low: 1 });
        const before = Date.now();
        const { completed } = eventsOf(
          await client.work({ jobs: [job], queues: ['high', 'low'], strategy, emptyDelay: '400ms' }),
        );
        await expect.poll(() => completed).toHaveLength(1);
        await fill(client, job, { high: 1 });
        await expect.poll(() => completed).toHaveLength(2);
        expect(completed[1].result - before).toBeGreaterThanOrEqual(400);
      },
    );
  }

  conforms(
    "follows a user's strategy, and tells it of each turn and each ending",
    ['exact order', 'pause'],
    async ({ client }) => {
      const { job, ran } = recordingJob();
      const told = { found: [], finished: [] };
      const strategy = (config) => {
        told.config = config;
        return {
          next: () => ['empty', 'paused', 'empty', 'b', 'a'],
          found: (queue, count, _, held) => told.found.push([queue, count, held]),
          finished: (queue) => told.finished.push(queue),
        };
      };
      await fill(client, job, { a: 2, b: 2, paused: 1 });
      await client.queue('paused').pause();
      await client.work({
        jobs: [job],
        queues: [['a', 2], 'b', 'empty', 'paused'],
        strategy,
        concurrency: 3,
        emptyDelay: '2s',
      });

      await expect.poll(() => told.finished).toEqual(['b', 'b', 'a', 'a']);
      expect(ran).toEqual(told.finished);
      expect(told.found.slice(0, 4)).toEqual([
        ['empty', 0, false],
        ['paused', 0, true],
        ['b', 2, false],
        ['a', 1, false],
      ]);
      expect(told.config).toMatchObject({
        delayMs: 2000,
        queues: [{ name: 'a', weight: 2 }, { name: 'b', weight: 1 }, {}, {}],
      });
    },
  );

  conforms('wraps round the list of a strategy that rotates', ['exact order'], async ({ client }) => {
    const { job, started } = gatedJob();
    await fill(client, job, { a: 9, b: 1, c: 9 });
    const strategy = () => ({ rotate: true, next: () => ['a', 'a', 'b', 'c'] });
    await client.work({ jobs: [job], queues: ['a', 'b', 'c'], strategy, concurrency: 8 });
    await expect.poll(() => started.join('')).toBe('aabcaaca');
  });

  conforms(
    'asks only the queues that a strategy lists, and notices when the list grows',
    [],
    async ({ client }) => {
      const { job, ran } = recordingJob();
      let listed = [];
      let asked = 0;
      const strategy = () => ({ next: () => ++asked && listed });
      await fill(client, job, { web: 1, bulk: 1 });
      await client.work({ jobs: [job], queues: ['web', 'bulk'], strategy });
      for (const [queues, expected] of [
        [['web'], []],
        [['bulk', 'web'], ['web']],
      ]) {
        await expect.poll(() => ran).toEqual(expected);
        asked = 0;
        await expect.poll(() => asked).toBeGreaterThan(3);
        expect(ran).toEqual(expected);
        listed = queues;
      }
      await expect.poll(() => ran).toEqual(['web', 'bulk']);
    },
  );

  const fault = () => {
    throw new Error('bad strategy');
  };
  for (const [what, [strategy, message]] of Object.entries({
    'throws in next': [{ next: fault }, 'bad strategy'],
    'throws in found': [{ next: () => ['web'], found: fault }, 'bad strategy'],
    'throws in finished': [{ next: () => ['web'], finished: fault }, 'bad strategy'],
    'rejects in found': [{ next: () => ['web'], found: async () => fault() }, 'bad strategy'],
    'gives no list': [{ next: () => 'web' }, 'an array of queue names'],
    'gives a promise': [{ next: async () => fault() }, 'an array of queue names'],
    'names a stranger': [{ next: () => ['bulk', 'web'] }, '"bulk"'],
  })) {
    conforms(`reports a strategy that ${what}, and goes on`, [], async ({ client }) => {
      const { job, ran } = recordingJob();
      await fill(client, job, { web: 3, bulk: 1 });
      const worker = await client.work({
        jobs: [job],
        queues: ['web'],
        strategy: () => strategy,
        concurrency: 1,
      });
      const { error, completed } = eventsOf(worker);
      await expect.poll(() => completed).toHaveLength(3);
      expect(ran).toEqual(['web', 'web', 'web']);
      const reports = error.filter((report) => report.message.includes(message));
      expect(reports).toMatchObject([{ code: 'CALLBACK_FAILED' }]);
    });
  }

  conforms("lets a user's strategy name the queues of every tier", [], async ({ client }) => {
    const { job, ran } = recordingJob();
    await fill(client, job, { web: 1, bulk: 1 });
    const strategy = () => ({ next: () => ['bulk', 'web'] });
    const { error } = eventsOf(
      await client.work({ jobs: [job], queues: ['bulk', { name: 'web', tier: 1 }], strategy }),
    );
    await expect.poll(() => ran.toSorted()).toEqual(['bulk', 'web']);
    expect(error).toEqual([]);
  });
});
