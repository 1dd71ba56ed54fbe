// What is promised of rates and budgets, each as a property of its own.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ifThorough } from '../support/effort.ts';
import { startStores } from './driver.ts';
import {
  ANYTHING,
  adding,
  allowance,
  costs,
  dynamicWith,
  ending,
  forAll,
  history,
  LONGEST_MS,
  longHistory,
  MINUTE,
  onEachStore,
  SLOW,
  step,
  TAKING,
  WEIGHTED,
  windows,
} from './histories.ts';

const names = (jobs) => jobs.map(({ name }) => name);

test(
  'no window is ever exceeded, and a job that costs more than the whole has an empty one',
  SLOW,
  async () => {
    await forAll(10, [windows, longHistory(...ANYTHING)], async (ledger, settings, steps) => {
      ledger.observe = (job) => {
        for (const account of job ? ledger.accountsOf(job) : [])
          expect(['rate', 'budget'].filter((kind) => !account.mayFit(kind, job, ledger.now))).toEqual([]);
      };
      await ledger.play([dynamicWith(settings), ...steps]);
    });
  },
);

test(
  'a claim comes back short only when nothing may start, and says no later a time than something can',
  SLOW,
  async () => {
    await forAll(10, [windows, longHistory(...ANYTHING)], async (ledger, settings, steps) => {
      ledger.afterClaim = (jobs, slots) => {
        if (jobs.length === slots) return;
        expect(ledger.mustStart()).toBe(false);
        expect(ledger.now + ledger.store.retryInMs).toBeLessThanOrEqual(ledger.mustStartAt);
      };
      await ledger.play([dynamicWith(settings), ...steps]);
    });
  },
);

test(
  'a worker that sleeps for as long as it is told misses nothing, and seldom wakes in vain',
  SLOW,
  async () => {
    await forAll(7, [windows, history(...ANYTHING)], async (ledger, settings, steps) => {
      await ledger.play([dynamicWith(settings), ...steps, { kind: 'resumeAll' }]);
      for (let inVain = 0; ledger.waiting.length > 0; ) {
        await ledger.end({ outcome: 'done' }, ledger.running);
        if ((await ledger.take({ slots: 3 })).length > 0) {
          inVain = 0;
          continue;
        }
        // For the queue and each of three tenants: once for a pause, once for room for any job, and once for its own.
        expect(++inVain).toBeLessThanOrEqual(4 * 3);
        const { retryInMs } = ledger.store;
        expect(retryInMs).toBeLessThanOrEqual(LONGEST_MS);
        await ledger.wait({ ms: retryInMs - 1 });
        expect(await ledger.take({ slots: 3 })).toEqual([]);
        await ledger.wait({ ms: 1 });
      }
    });
  },
);

test('a sleeping worker is woken by whatever lets a job start sooner than it was told', SLOW, async () => {
  const steps = longHistory(...ANYTHING, step(6, 'cancel', { index: fc.nat(2) }));
  const limits = fc.oneof(windows, fc.record({ budget: allowance(6, 12) }));
  await forAll(8, [limits, steps], async (ledger, settings, played) => {
    await ledger.play([dynamicWith(settings)]);
    for (const next of played) {
      await ledger.take({ slots: 1000 });
      const alarmMs = ledger.now + ledger.store.retryInMs;
      await ledger.play([next]);
      if (
        !['take', 'exchange'].includes(next.kind) &&
        alarmMs > ledger.now &&
        (await ledger.store.remains.hasSleeper())
      )
        expect(ledger.mustStartAt, next.kind).toBeGreaterThanOrEqual(alarmMs);
    }
  });
});

test.each([{ dynamic: false }, { dynamic: true }, { dynamic: true, agingPerMinute: 1 }])(
  'cancelling the job that waits for the budget wakes a worker for the cheaper one behind it, with %o',
  (settings) =>
    onEachStore(async (ledger) => {
      await ledger.configure({ change: { ...settings, budget: { max: 10, per: '1m' } } });
      await ledger.add({ count: 3, costs: [5, 10, 5] });
      expect(await ledger.take({ slots: 3 })).toHaveLength(1);
      expect(await ledger.store.remains.hasSleeper()).toBe(true);
      await ledger.cancel({ index: 0 });
      expect(await ledger.store.remains.hasSleeper()).toBe(false);
    }),
);

test(
  "a budget changes when jobs start and never their order, so cheaper ones don't overtake",
  SLOW,
  async () => {
    const arrivals = history(
      adding(1, WEIGHTED, { count: fc.constantFrom(1, 3), costs, priority: fc.nat(1) }),
    );
    const lines = fc.constantFrom({}, { tenantConcurrency: 100 }, { tenantRate: { max: 100, per: '1m' } });
    await forAll(4, [allowance(12, 20), lines, arrivals], async (ledger, budget, settings, steps) => {
      await ledger.play([dynamicWith({ budget, ...settings }), ...steps]);
      const order = await ledger.store.order();
      const started = [];
      for (let jobs; (jobs = await ledger.work({ slots: 4 })).length > 0; ) started.push(...jobs);
      expect(names(started)).toEqual(order);
    });
  },
);

test('no job that arrives later overtakes the one that waits for the budget', SLOW, async () => {
  const some = (owners) =>
    fc.array(adding(1, owners, { count: fc.constant(2), costs }).arbitrary, { minLength: 2, maxLength: 6 });
  const early = fc.oneof(some([{}]), some(WEIGHTED));
  const late = some([...WEIGHTED, { tenant: 'e', tenantWeight: 17 }]);
  const lines = fc.constantFrom({}, { tenantRate: { max: 100, per: '1m' } });
  await forAll(10, [lines, early, late], async (ledger, settings, before, after) => {
    await ledger.play([dynamicWith({ budget: { max: 9, per: '1m' }, ...settings }), ...before]);
    await ledger.take({ slots: 100 });
    const [next] = await ledger.store.order();
    await ledger.play(after);
    const [started] = await ledger.work({ slots: 1 });
    expect(started.name).toBe(next ?? started.name);
  });
});

test(
  "a tenant that is held back holds up nobody, and spends nothing of the queue's limits",
  SLOW,
  async () => {
    const holds = fc.constantFrom(
      { kind: 'configure', tenant: 'a', change: { rate: { max: 1, per: '10m' } } },
      { kind: 'configure', tenant: 'a', change: { budget: { max: 3, per: '10m' } } },
      { kind: 'configure', tenant: 'a', change: { concurrency: 1 } },
      { kind: 'pause', tenant: 'a', ms: LONGEST_MS },
      { kind: 'hold', index: 0, ms: LONGEST_MS },
    );
    const others = fc.constantFrom({}, { tenant: 'b' });
    await forAll(
      7,
      [holds, others, fc.integer({ min: 1, max: 9 })],
      async (ledger, holding, owner, slots) => {
        await ledger.play([
          dynamicWith({ rate: { max: 8, per: '1m' }, budget: { max: 24, per: '1m' } }),
          { kind: 'add', count: 30, owner: { tenant: 'a' }, priority: 1, costs: [2, 100] },
          ...(holding.kind === 'configure'
            ? [holding, { kind: 'take', slots: 1 }]
            : [{ kind: 'take', slots: 1 }, holding]),
        ]);
        const added = await ledger.add({ count: 24, owner, costs: [3] });
        for (let from = 0; from < 24; from += 8) {
          await ledger.wait({ ms: MINUTE });
          const started = [];
          for (let claims = 0; claims < 9; claims++) started.push(...(await ledger.take({ slots })));
          expect(names(started)).toEqual(names(added.slice(from, from + 8)));
        }
      },
    );
  },
);

test('a start is spent only by a handler that is called', SLOW, async () => {
  const limit = fc.constantFrom('rate', 'budget', 'tenantRate', 'tenantBudget');
  const steps = longHistory(
    TAKING,
    ending(8, 'turnedAway', 'turnedAway', 'expired'),
    step(1, 'wait', { ms: fc.nat(2) }),
  );
  await forAll(8, [limit, costs, steps], async (ledger, name, mix, played) => {
    const owner = { tenant: 'a' };
    await ledger.play([
      dynamicWith({ [name]: { max: 30, per: '10m' } }),
      { kind: 'add', count: 70, owner, costs: mix },
      ...played,
    ]);
    await ledger.end({ outcome: 'turnedAway' }, ledger.running);
    await ledger.add({ count: 31, owner, priority: 1 });
    expect(await ledger.take({ slots: 31 })).toHaveLength(30);
  });
});

test(
  'when the work is done and the windows have passed, only settings and pauses are left',
  SLOW,
  async () => {
    await forAll(7, [windows, longHistory(...ANYTHING)], async (ledger, settings, steps) => {
      await ledger.play([dynamicWith(settings), ...steps]);
      await ledger.end({ outcome: 'done' }, ledger.running);
      while (ledger.waiting.length > 0 && (await ledger.work({ slots: 5 })).length > 0);
      await ledger.end({ outcome: 'done' }, ledger.running);
      while (ledger.waiting.length > 0) await ledger.cancel({ index: 0 });
      await ledger.play([{ kind: 'wait', ms: LONGEST_MS }, { kind: 'sweep' }]);

      const { remains } = ledger.store;
      const explicit = ['a', 'b', 'c'].filter((tenant) => {
        const { own, pausedUntil } = ledger.accountOf(tenant);
        return pausedUntil === Infinity || Object.values(own).some(Boolean);
      });
      expect((await remains.tenantRecords()).sort()).toEqual(explicit);
      for (const tenant of explicit) {
        await ledger.configure({ tenant, change: { concurrency: null, rate: null, budget: null } });
        await ledger.pause({ tenant, ms: 0 });
      }
      expect(await remains.tenantState(LONGEST_MS)).toEqual([]);
    });
  },
);

test('more tenants than one call can look at open together, and all start and are forgotten', SLOW, () =>
  onEachStore(async (ledger) => {
    const { store } = ledger;
    await ledger.configure({ change: { dynamic: true, tenantBudget: { max: 3, per: '1m' } } });
    const jobsOf = (round) =>
      Array.from({ length: 1200 }, (_, at) => ({ name: `${round} ${at}`, tenant: `${at}`, cost: 2 }));
    await store.enqueueAll([...jobsOf(0), ...jobsOf(1)]);
    for (const round of [0, 1]) {
      const started = [];
      do started.push(...(await store.exchange([], 1000)));
      while (store.retryInMs === 0 || started.length % 1000 === 0);
      expect(started).toEqual(names(jobsOf(round)));
      expect(store.retryInMs).toBe(round === 0 ? MINUTE : Infinity);
      await store.exchange(started.map((name) => ({ name, outcome: 'done' })));
      await ledger.wait({ ms: MINUTE });
    }
    await store.sweep();
    expect(await store.remains.tenantState(MINUTE)).toEqual([]);
  }),
);

/** Starts this many jobs on every store, one in each millisecond. */
async function startOneByOne({ clock, onAll }, count) {
  for (let left = count; left > 0; left--) {
    await clock.advance(1);
    await onAll((store) => store.exchange([], 1));
  }
}

test(...ifThorough('a budget stays exact when its log is longer than one call may read', SLOW), async () => {
  await (await startStores())(async (stores) => {
    const { clock, drivers, onAll } = stores;
    const count = 5400;
    await onAll(async (store) => {
      await store.queue.configure({ budget: { max: count, per: '10m' } });
      await store.enqueueAll(Array.from({ length: count }, (_, name) => ({ name })));
      await store.enqueueAll([{ name: 'whole', cost: count }]);
    });
    await startOneByOne(stores, count);
    const lastStartMs = clock.now();
    for (const store of drivers) {
      // Back, for a store that has had no call since.
      await clock.advance(lastStartMs - clock.now());
      let asked = 1;
      for (; (await store.exchange([], 1)).length === 0; asked++) await clock.advance(store.retryInMs);
      expect(clock.now()).toBe(lastStartMs + LONGEST_MS);
      expect(asked).toBeLessThanOrEqual(4);
    }
  });
});

test('a start is given back however many have come after it', SLOW, async () => {
  await (await startStores())(async (stores) => {
    const max = 1100;
    await stores.onAll(async (store) => {
      await store.queue.configure({ rate: { max, per: '10m' } });
      await store.enqueueAll(Array.from({ length: max + 10 }, (_, name) => ({ name })));
    });
    await startOneByOne(stores, max);
    const expired = [0, 1, 600, max - 1].map((name) => ({ name, outcome: 'expired' }));
    for (const store of stores.drivers)
      expect(await store.exchange(expired, 10)).toHaveLength(expired.length);
  });
});
