// What the README promises, each as a property of its own. A model can share a store's mistake, and agree with it.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  adding,
  CANCELLING,
  cap,
  costs,
  dynamicWith,
  EQUALS,
  ending,
  forAll,
  HOLDING,
  history,
  OUTLASTING,
  PAUSING_TENANTS,
  SLOW,
  step,
  TAKING,
  tenantLimits,
  WAITING,
  WEIGHTED,
  windows,
} from './histories.ts';

/** Checks that a newcomer's first job starts before any other tenant's second. */
async function expectNewcomerSoon(ledger, slots, cost = 1) {
  const [newcomer] = await ledger.add({ count: 1, owner: { tenant: 'new' }, costs: [cost] });
  const started = [];
  while (!started.includes(newcomer)) {
    const jobs = await ledger.work({ slots });
    expect(jobs).not.toEqual([]);
    started.push(...jobs);
  }
  const rivals = started
    .slice(0, started.indexOf(newcomer))
    .filter((job) => job.priority === 0 && !job.wasPutBack)
    .map(({ tenant }) => tenant);
  expect(rivals).toEqual([...new Set(rivals)]);
}

/**
 * From now on, checks how far each of two owners leads the other while both can start, in cost divided by weight.
 * The lead may swing by `slackOf` each.
 */
function watchLeads(ledger, slackOf) {
  const pairs = WEIGHTED.flatMap((a, at) => WEIGHTED.slice(0, at).map((b) => ({ a, b, leads: [0] })));
  ledger.observe = (job) => {
    const able = WEIGHTED.filter(({ tenant }) => ledger.canStart(tenant));
    const shareOf = ({ tenant, tenantWeight = 1 }) => (job.tenant === tenant ? job.cost / tenantWeight : 0);
    for (const pair of pairs) {
      const { a, b, leads } = pair;
      if (!able.includes(a) || !able.includes(b)) pair.leads = [0];
      else if (job) {
        leads.push(leads.at(-1) + shareOf(a) - shareOf(b));
        expect(Math.max(...leads) - Math.min(...leads)).toBeLessThanOrEqual(slackOf(a) + slackOf(b) + 1e-9);
      }
    }
  };
}

test(
  "a newcomer's first job waits for at most one job of each other tenant, whatever came before",
  SLOW,
  async () => {
    const before = history(
      adding(6, EQUALS, { priority: fc.constantFrom(0, 0, 0, 1) }),
      TAKING,
      OUTLASTING,
      ending(3, 'done', 'done', 'stopped'),
      CANCELLING,
    );
    await forAll(
      16,
      [cap, before, fc.integer({ min: 1, max: 3 })],
      async (ledger, tenantConcurrency, steps, slots) => {
        await ledger.play([dynamicWith({ tenantConcurrency }), ...steps]);
        await expectNewcomerSoon(ledger, slots);
      },
    );
  },
);

test('so it does whatever the costs, and whoever was held back', SLOW, async () => {
  const anyCosts = fc.oneof(costs, fc.constantFrom([1000], [1_000_000, 1]));
  const before = history(
    adding(6, EQUALS, { costs: anyCosts }),
    TAKING,
    OUTLASTING,
    WAITING,
    HOLDING,
    PAUSING_TENANTS,
    CANCELLING,
    ending(3, 'done', 'done', 'stopped', 'turnedAway'),
  );
  const newcomer = [fc.integer({ min: 1, max: 3 }), fc.constantFrom(1, 1000)];
  await forAll(
    12,
    [fc.oneof(tenantLimits, windows), before, ...newcomer],
    async (ledger, settings, steps, slots, cost) => {
      await ledger.play([dynamicWith(settings), ...steps, { kind: 'resumeAll' }]);
      await expectNewcomerSoon(ledger, slots, cost);
    },
  );
});

test(
  'turns are even among the tenants who can start, and one that was held back has earned nothing',
  SLOW,
  async () => {
    const steps = history(adding(6, WEIGHTED), TAKING, OUTLASTING, ending(3, 'done'));
    await forAll(12, [cap, steps], async (ledger, tenantConcurrency, played) => {
      watchLeads(ledger, ({ tenantWeight = 1 }) => 1 / tenantWeight);
      await ledger.play([dynamicWith({ tenantConcurrency }), ...played]);
      // One at a time, so that from here on a cap above 1 holds nobody back.
      for (let left = 60; left > 0 && ledger.waiting.length > 0; left--) {
        await ledger.end({ outcome: 'done' }, ledger.running);
        await ledger.play([{ kind: 'take', slots: 1 }]);
      }
    });
  },
);

test(
  'cost is even among them too, and one that was idle, paused or at a limit has earned nothing',
  SLOW,
  async () => {
    const limits = fc.constantFrom(
      {},
      { budget: { max: 12, per: '1m' } },
      { tenantRate: { max: 12, per: '2m' } },
      { tenantBudget: { max: 30, per: '2m' }, budget: { max: 40, per: '1m' } },
    );
    const small = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 3 });
    const steps = history(
      adding(6, WEIGHTED, { costs: small }),
      TAKING,
      OUTLASTING,
      WAITING,
      PAUSING_TENANTS,
      ending(3, 'done'),
    );
    await forAll(8, [limits, steps], async (ledger, settings, played) => {
      // Lines from the start, if any: ranking afresh forgives what each tenant owes.
      const lines = played.some(({ kind }) => kind === 'pause')
        ? [{ kind: 'pause', tenant: 'z', ms: 1 }]
        : [];
      await ledger.play([dynamicWith(settings), ...lines]);
      watchLeads(ledger, ({ tenantWeight = 1 }) => 4 / tenantWeight);
      await ledger.play([...played, { kind: 'resumeAll' }]);
      for (let left = 20; left > 0 && ledger.waiting.length > 0; left--) await ledger.work({ slots: 4 });
    });
  },
);

test("a tenant's jobs keep the order of their arrivals while settings change", SLOW, async () => {
  const change = fc.constantFrom(
    { tenantConcurrency: 2 },
    { tenantConcurrency: null },
    { agingPerMinute: 1e-6 },
    { agingPerMinute: null },
    { dynamic: false },
    {},
  );
  const owners = fc.subarray(EQUALS.slice(0, 3), { minLength: 1 });
  await forAll(
    3,
    [fc.array(change, { minLength: 3, maxLength: 3 }), owners],
    async (ledger, changes, chosen) => {
      // Enough that ranking them takes several steps.
      for (const owner of chosen) await ledger.add({ count: Math.ceil(1500 / chosen.length), owner });
      for (const settings of changes) {
        const [first] = await ledger.take({ slots: 1 });
        let isChanging = true;
        const changing = ledger
          .configure({ change: { dynamic: true, ...settings } })
          .finally(() => (isChanging = false));
        for (let added = 0; isChanging; added++) {
          await ledger.add({ count: 2, owner: chosen[added % chosen.length] });
          if (added === 2) await ledger.end({ outcome: 'stopped' }, [first]);
        }
        await changing;
        await ledger.end({ outcome: 'stopped' }, ledger.running);
        const order = await ledger.store.order();
        for (const { tenant } of chosen) {
          const arrivals = ledger.waiting.filter((job) => job.tenant === tenant).map(({ name }) => name);
          const own = new Set(arrivals);
          expect(order.filter((name) => own.has(name))).toEqual(arrivals);
        }
      }
    },
  );
});

test('while work waits, a claim takes all that the limits allow and no more', SLOW, async () => {
  const limits = fc.record({
    tenantConcurrency: cap,
    concurrency: fc.constantFrom(null, 4, 9),
    rate: fc.constantFrom(6, 15, 1000).map((max) => ({ max, per: '1d' })),
  });
  const steps = history(
    adding(4, EQUALS.slice(0, 4), { priority: fc.constantFrom(0, 1) }),
    TAKING,
    ending(8, 'done', 'stopped', 'turnedAway', 'turnedAway', 'expired'),
    CANCELLING,
    step(1, 'configure', { change: fc.record({ tenantConcurrency: cap }) }),
  );
  await forAll(16, [limits, steps], async (ledger, settings, played) => {
    await ledger.configure({ change: { dynamic: true, ...settings } });
    let starts = 0;
    for (const next of played) {
      const waitingOf = (tenant) => ledger.waiting.filter((job) => job.tenant === tenant).length;
      const startable = EQUALS.reduce(
        (sum, { tenant }) => sum + Math.min(waitingOf(tenant), ledger.roomOf(tenant)),
        0,
      );
      const allowed = Math.min(
        startable,
        (settings.concurrency ?? Infinity) - ledger.running.length,
        settings.rate.max - starts,
      );
      const jobs = await ledger[next.kind](next);
      if (next.kind === 'take') {
        expect(jobs).toHaveLength(Math.min(next.slots, allowed));
        starts += jobs.length;
      }
      if (next.outcome === 'turnedAway' || next.outcome === 'expired') starts -= jobs.length;
    }
  });
});
