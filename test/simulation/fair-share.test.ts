import { fairShare } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { Planner } from '../../src/scheduling/planner.ts';
import { walk } from '../../src/scheduling/walk.ts';
import { VirtualClock } from '../../src/support/virtual-clock.ts';

/**
 * A worker whose queues have endless work while `hasWork(now)`. It needs no store, so that a hundred slots of
 * 10 ms jobs take moments. Gives each queue's percentage of all slot time between `fromMs` and `toMs`.
 */
function slotShares(concurrency, queues, { fromMs = 0, toMs = 30_000 } = {}) {
  const clock = new VirtualClock(0);
  const served = Object.entries(queues).map(([name, { weight = 1 }]) => ({
    name,
    weight,
    tier: 0,
    reservedSlots: 0,
  }));
  const planner = new Planner({
    queues: served,
    strategy: fairShare,
    delayMs: 0,
    onFault: expect.unreachable,
  });
  const shares = Object.fromEntries(served.map(({ name }) => [name, 0]));
  let free = concurrency;
  do {
    const now = clock.now();
    const supplyOf = (name) => ({
      count: (queues[name].hasWork?.(now) ?? true) ? Infinity : 0,
      end: 'empty',
    });
    const walked = walk(planner.plan(now, free), supplyOf);
    planner.record(walked, now);
    for (const { queue } of walked.turns.filter(({ count }) => count > 0)) {
      const { runMs } = queues[queue];
      const countedMs = Math.max(0, Math.min(now + runMs, toMs) - Math.max(now, fromMs));
      shares[queue] += (100 * countedMs) / (concurrency * (toMs - fromMs));
      free--;
      clock.after(runMs, () => {
        free++;
        planner.finished(queue, runMs, clock.now());
      });
    }
    if (free > 0) throw new Error(`${free} slots idle at ${now} ms while work waits`);
  } while (clock.step(toMs));
  return shares;
}

function expectShares(actual, expected) {
  for (const [queue, percent] of Object.entries(expected))
    expect(Math.abs(actual[queue] - percent), `${queue} of ${JSON.stringify(actual)}`).toBeLessThan(5);
}

describe.each([1, 2, 10, 100])('fairShare with %i slots', (slots) => {
  const quick = { runMs: 10 };
  const slow = { runMs: 1000 };

  test('gives 10 ms jobs and 1 s jobs half of the slot time each', () => {
    expectShares(slotShares(slots, { quick, slow }), { quick: 50, slow: 50 });
  });

  test.each([
    [3, 1, 75],
    [1, 3, 25],
    [1, 9, 10],
  ])('follows weights of %i and %i', (quickWeight, slowWeight, percent) => {
    const queues = { quick: { ...quick, weight: quickWeight }, slow: { ...slow, weight: slowWeight } };
    expectShares(slotShares(slots, queues), { quick: percent, slow: 100 - percent });
  });

  test("lends an idle queue's share evenly", () => {
    const idle = { ...slow, weight: 8, hasWork: () => false };
    expectShares(slotShares(slots, { idle, quick, slow }), { idle: 0, quick: 50, slow: 50 });
  });

  test.each(['quick', 'slow'])(
    'gives the %s queue its half, and no more, when it returns from idling',
    (name) => {
      const queues = { quick, slow };
      queues[name] = { ...queues[name], hasWork: (now) => now < 2000 || now >= 20_000 };
      expectShares(slotShares(slots, queues, { fromMs: 20_000, toMs: 40_000 }), { quick: 50, slow: 50 });
    },
  );

  test('is not thrown by a queue that has work now and then', () => {
    const fitful = { runMs: 100, hasWork: (now) => now % 3000 < 100 };
    const shares = slotShares(slots, { fitful, quick, slow });
    expectShares(shares, { quick: shares.slow });
  });

  test('shares evenly again soon after a queue stops having very long jobs', () => {
    const changing = {
      get runMs() {
        return this.started++ < 1 ? 10_000 : 100;
      },
      started: 0,
    };
    expectShares(slotShares(slots, { changing, quick }, { fromMs: 25_000, toMs: 35_000 }), { quick: 50 });
  });
});
