// However edits race with each other and with the job's start, no input starts after one that was stored later.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { defineJob } from 'fairturn';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { assertUntilSeen } from '../support/properties.ts';
import { remainsIn } from '../support/remains.ts';
import { postgres, redis, sqlite } from '../support/stores.ts';

const turns = fc.nat(12);
const edit = fc.record({
  before: turns,
  queue: fc.constantFrom('plain', 'ranked', 'ranked', 'ranked'),
  delay: fc.constantFrom(0, 0, '2ms'),
  runsFor: fc.nat(60),
  firstRun: fc.constantFrom('completes', 'fails', 'snoozes'),
});
const race = fc.record({
  editors: fc.array(fc.array(edit, { minLength: 1, maxLength: 6 }), { minLength: 2, maxLength: 3 }),
  lags: fc.infiniteStream(turns),
  // An idle worker claims so soon that an edit would hardly ever meet a waiting job.
  editsWhilePaused: fc.oneof(fc.constant(0), fc.nat(6)),
});
const QUEUES = ['plain', 'ranked'];
const OUTCOMES = new Set(['replaced', 'rewritten', 'superseded', 'cancelled', 'lost a race']);

async function pass(count) {
  for (let left = count; left > 0; left--) await nextTurn();
}

/** Delays each of a client's calls, and makes the writes of all clients one at a time so that their order is known. */
async function watch(client, trial) {
  const store = await client.core.ready();
  const wrap = (owner, name, storedBy) => {
    const call = owner[name].bind(owner);
    owner[name] = async (given) => {
      await pass(trial.lags.next().value);
      const made = trial.lastCall.then(async () => {
        const result = await call(given);
        for (const job of storedBy(given, result)) trial.stored.push(JSON.parse(job.payload).args[0].label);
        return result;
      });
      trial.lastCall = made;
      return made;
    };
  };
  wrap(store, 'add', (jobs, results) => jobs.filter((_, index) => !results[index]));
  wrap(store.records, 'find', () => []);
  wrap(store.journals, 'commit', (commits, made) =>
    commits.flatMap(({ move, rewrite, flag, effects }, index) => {
      trial.seen.add(
        !made[index]
          ? 'lost a race'
          : flag
            ? 'superseded'
            : effects
              ? 'cancelled'
              : rewrite
                ? 'rewritten'
                : 'replaced',
      );
      return made[index] ? [effects?.at(-1).job ?? (rewrite ?? move.destination).job] : [];
    }),
  );
}

test.for([sqlite, redis, postgres])(
  'on $name the last stored input is the last to start',
  { timeout: 600_000 },
  async (store) => {
    const url = await store.create();
    const trial = { seen: new Set(), lastCall: Promise.resolve() };
    const clients = await Promise.all(
      [1, 2, 3].map(() => openClient(url, { queues: { ranked: { dynamic: true } } })),
    );
    for (const client of clients) await watch(client, trial);
    const job = defineJob({
      name: 'Index',
      backoff: () => '1ms',
      async run({ label, runsFor, firstRun }, job) {
        const isFirst = !trial.started.includes(label);
        trial.started.push(label);
        await pass(runsFor);
        if (isFirst && firstRun === 'fails') throw new Error('once');
        if (isFirst && firstRun === 'snoozes') return job.snooze(0);
        return void trial.completed.push(label);
      },
    });
    const operator = await openClient(url);
    await operator.work({ jobs: [job], queues: QUEUES, concurrency: 4 });
    const everyQueue = (action) => Promise.all(QUEUES.map((name) => operator.queue(name)[action]()));

    const property = fc.asyncProperty(race, async ({ editors, lags, editsWhilePaused }) => {
      Object.assign(trial, { lags, stored: [], started: [], completed: [] });
      let untilResume = Math.min(editsWhilePaused, editors.flat().length);
      if (untilResume > 0) await everyQueue('pause');
      await Promise.all(
        editors.map(async (edits, editor) => {
          for (const [n, { before, queue, delay, ...input }] of edits.entries()) {
            await pass(before);
            const label = `${editor}.${n}`;
            await clients[editor].enqueue(
              job,
              { ...input, label },
              { queue, delay, unique: 'doc', onDuplicate: 'replace' },
            );
            expect(trial.stored.filter((each) => each === label)).toHaveLength(1);
            if (--untilResume === 0) await everyQueue('resume');
          }
        }),
      );
      await expect.poll(() => remainsIn(url), { interval: 5 }).toEqual([]);
      const { stored, started, completed } = trial;
      expect(started).toEqual(started.toSorted((a, b) => stored.indexOf(a) - stored.indexOf(b)));
      expect(completed.filter((label) => label === stored.at(-1))).toHaveLength(1);
    });
    await assertUntilSeen(property, 20, trial.seen, [...OUTCOMES]);
    expect(trial.seen).toEqual(OUTCOMES);
  },
);
