import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../support/properties.ts';
import { startStores } from './driver.ts';
import { dynamicWith, MINUTE, onEachStore, SLOW } from './histories.ts';

const OWNERS = [
  {},
  { tenant: 'a' },
  { tenant: 'b' },
  { tenant: 'c', tenantWeight: 3 },
  { tenant: 'd', tenantWeight: 0.5 },
];
const PRIORITIES = [0, 1];

const burst = fc.record({
  owner: fc.constantFrom(...OWNERS),
  priority: fc.constantFrom(0, ...PRIORITIES),
  added: fc.constantFrom(0, 1, 1, 5, 25),
  taken: fc.integer({ min: 0, max: 8 }),
});

const stepOf = (owner) => 1 / (owner.tenantWeight ?? 1);

/**
 * The measure of fair queueing: over any stretch in which two owners both have jobs waiting, how far their
 * turns drift apart, each divided by its weight.
 */
function widestDrift(history, a, b) {
  const waiting = new Map([a, b].map((owner) => [owner, 0]));
  let lead = 0;
  let leads = [0];
  let widest = 0;
  for (const { owner, added } of history.filter((event) => waiting.has(event.owner))) {
    const contested = waiting.get(a) > 0 && waiting.get(b) > 0;
    waiting.set(owner, waiting.get(owner) + (added ?? -1));
    if (added === undefined) lead += owner === a ? stepOf(a) : -stepOf(b);
    leads = contested ? [...leads, lead] : [lead];
    widest = Math.max(widest, Math.max(...leads) - Math.min(...leads));
  }
  return widest;
}

test('tenants that wait at one priority stay within a turn each of their weighted shares', {
  timeout: 600_000,
}, async () => {
  const withStores = await startStores();
  const property = fc.asyncProperty(fc.array(burst, { maxLength: 25, size: 'max' }), (bursts) =>
    withStores(async ({ onAll }) => {
      const history = [];
      await onAll((store) => store.queue.configure({ dynamic: true }));
      for (const { owner, priority, added, taken } of [...bursts, { added: 0, taken: 1000 }]) {
        const item = { ...owner, priority, input: { owner: OWNERS.indexOf(owner), priority } };
        const [sqlite, redis, postgres] = await onAll(async (store) => {
          await store.client.enqueueMany('Job', Array(added).fill(item));
          return store.exchange([], taken);
        });
        expect({ redis, postgres }).toEqual({ redis: sqlite, postgres: sqlite });
        history.push(
          { owner, priority, added },
          ...sqlite.map((job) => ({ ...job, owner: OWNERS[job.owner] })),
        );
      }

      for (const priority of PRIORITIES) {
        const level = history.filter((event) => event.priority === priority);
        for (const [index, a] of OWNERS.entries()) {
          for (const b of OWNERS.slice(0, index))
            expect(widestDrift(level, a, b)).toBeLessThanOrEqual(stepOf(a) + stepOf(b) + 1e-9);
        }
      }
    }),
  );
  await fc.assert(property, seeded(16));
});

const ROOMY = { max: 1e9, per: '1m' };
const KINDS_OF_QUEUE = [
  {},
  { tenantConcurrency: 50 },
  { tenantBudget: ROOMY },
  { budget: { max: 2500, per: '1m' } },
  { rate: { max: 40, per: '1m' }, budget: { max: 2500, per: '1m' }, tenantRate: ROOMY, tenantBudget: ROOMY },
];

const costOf = (jobs, tenant) => jobs.reduce((sum, job) => sum + (job.tenant === tenant ? job.cost : 0), 0);

test.each(KINDS_OF_QUEUE.map((settings, at) => [settings, [1, 3, 0.5][at % 3]]))(
  'busy tenants with costs of 1,000 and 10 get equal cost, with %j and the first at weight %d',
  SLOW,
  (settings, tenantWeight) =>
    onEachStore(async (ledger) => {
      const dear = { kind: 'add', owner: { tenant: 'dear', tenantWeight }, costs: [1000] };
      const cheap = { kind: 'add', owner: { tenant: 'cheap' }, costs: [10] };
      const countOf = (tenant) => ledger.waiting.filter((job) => job.tenant === tenant).length;
      await ledger.play([dynamicWith(settings)]);
      const started = [];
      // Each keeps a backlog, and no more.
      while (costOf(started, 'dear') < 12_000) {
        if (countOf('dear') < 4) await ledger.add({ ...dear, count: 4 });
        if (countOf('cheap') < 50) await ledger.add({ ...cheap, count: 100 });
        started.push(...(await ledger.work({ slots: 40 })));
      }
      const ratio = costOf(started, 'dear') / tenantWeight / costOf(started, 'cheap');
      expect(Math.abs(ratio - 1)).toBeLessThanOrEqual(0.1);
    }),
);

test('jobs with no tenant pay their cost in turns, though tenants came and went as they arrived', SLOW, () =>
  onEachStore(async (ledger) => {
    await ledger.play([dynamicWith({})]);
    for (let round = 0; round < 6; round++) {
      await ledger.add({ count: 1, owner: { tenant: 'passing' } });
      await ledger.add({ count: 1, costs: [10] });
      await ledger.cancel({ index: ledger.waiting.length - 2 });
      if (round === 2) await ledger.add({ count: 2, costs: [20, 10] });
    }
    await ledger.add({ count: 90, owner: { tenant: 'busy' } });
    const started = await ledger.take({ slots: 100 });
    const places = started.flatMap((job, at) => (job.tenant === undefined ? [at] : []));
    const busyBetween = places.slice(1).map((place, at) => place - places[at] - 1);
    expect(busyBetween).toEqual([10, 10, 10, 20, 10, 10, 10]);
  }),
);

test.each([
  { by: 'a pause', holding: { kind: 'pause', tenant: 'dear', ms: MINUTE } },
  { by: 'a hold', holding: { kind: 'hold', index: 0, ms: MINUTE } },
  {
    by: 'its budget',
    holding: { kind: 'configure', tenant: 'dear', change: { budget: { max: 100, per: '1m' } } },
  },
])('a costly tenant that was held back by $by catches up on nothing', SLOW, ({ holding }) =>
  onEachStore(async (ledger) => {
    await ledger.play([
      dynamicWith({}),
      { kind: 'add', count: 20, owner: { tenant: 'dear' }, costs: [100] },
      { kind: 'add', count: 300, owner: { tenant: 'cheap' }, costs: [10] },
      { kind: 'take', slots: 1 },
      holding,
      { kind: 'take', slots: 150 },
      { kind: 'wait', ms: MINUTE },
      { kind: 'configure', tenant: 'dear', change: { budget: null } },
    ]);
    const started = await ledger.take({ slots: 110 });
    expect(Math.abs(costOf(started, 'dear') - costOf(started, 'cheap'))).toBeLessThanOrEqual(110);
  }),
);

test.each(
  KINDS_OF_QUEUE.flatMap((settings) => [
    [settings, 100],
    [settings, 1000],
  ]),
)(
  'a stream of newcomers takes no more cost than an expensive tenant, with %j and newcomers of cost %d',
  SLOW,
  (settings, cost) =>
    onEachStore(async (ledger) => {
      await ledger.play([
        dynamicWith(settings),
        { kind: 'add', count: 5, owner: { tenant: 'dear' }, costs: [1000] },
      ]);
      let overtaken = 0;
      for (let serial = 0; ledger.waiting.some((job) => job.tenant === 'dear'); serial++) {
        if (ledger.tenants.length === 1)
          await ledger.add({ count: 1, owner: { tenant: `${serial}` }, costs: [cost] });
        const [{ tenant }] = await ledger.work({ slots: 1 });
        overtaken = tenant === 'dear' ? 0 : overtaken + cost;
        expect(overtaken).toBeLessThanOrEqual(1000 + cost);
      }
    }),
);

test.each([{}, { tenantBudget: ROOMY }])(
  'tenants still take turns after the greatest costs at the least weight, with %j',
  SLOW,
  (settings) =>
    onEachStore(async (ledger) => {
      const { store } = ledger;
      const jobsOf = (count, job) =>
        Array.from({ length: count }, (_, at) => ({ name: `${job.tenant} ${at}`, ...job }));
      await ledger.play([dynamicWith(settings)]);
      // The last stays, so that the turns never start again from 0.
      await store.enqueueAll(jobsOf(2001, { tenant: 'vast', tenantWeight: 0.001, cost: 1_000_000 }));
      for (let left = 2000; left > 0; await ledger.wait({ ms: 60_000 }))
        left -= (await store.exchange([], Math.min(left, 1000))).length;

      for (const tenantWeight of [1, 7, 1000, 1_000_000]) {
        const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ tenant: `${name}${tenantWeight}`, tenantWeight }));
        await store.enqueueAll([...jobsOf(20, a), ...jobsOf(4, { ...b, cost: 5 })]);
        const started = await store.exchange([], 7);
        await store.enqueueAll(jobsOf(1, c));
        started.push(...(await store.exchange([], 18)));
        const order = started.map((name) => name[0]).join('');
        expect(order.slice(7), `weight ${tenantWeight}`).toMatch(/^(ab?|ba?)?c/);
        expect(order.replace('c', ''), `weight ${tenantWeight}`).toMatch(/^ab(a{4,6}b){3}a+$/);
      }
    }),
);
