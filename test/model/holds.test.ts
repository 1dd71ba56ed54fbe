// What is promised of holds and pauses, each as a property of its own.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startStores } from './driver.ts';
import {
  ANYTHING,
  adding,
  costs,
  dynamicWith,
  EQUALS,
  forAll,
  HOLDING,
  history,
  index,
  LONGEST_MS,
  longHistory,
  MINUTE,
  PAUSING_QUEUE,
  PAUSING_TENANTS,
  SLOW,
  TAKING,
  tenantLimits,
  WAITING,
  windows,
} from './histories.ts';

test("nothing starts under a hold or a pause, or ahead of its tenant's next job", SLOW, async () => {
  await forAll(
    8,
    [windows, longHistory(...ANYTHING, HOLDING, PAUSING_TENANTS)],
    async (ledger, settings, steps) => {
      ledger.observe = (job) => {
        if (!job) return;
        expect(ledger.accountsOf(job).filter((account) => account.isStopped(ledger.now))).toEqual([]);
        expect(ledger.roomOf(job.tenant)).toBeGreaterThan(0);
        expect(ledger.nextOf(job.tenant)).toContain(job);
        const able = ledger.tenants.filter((tenant) => ledger.canStart(tenant));
        expect(able.filter((tenant) => ledger.nextOf(tenant)[0].priority > job.priority)).toEqual([]);
      };
      await ledger.play([dynamicWith(settings), ...steps]);
    },
  );
});

test('the latest hold wins, the last pause wins, and a resume ends only its own', SLOW, async () => {
  const tenants = ['a', 'b', 'c'];
  const steps = history(HOLDING, HOLDING, PAUSING_TENANTS, PAUSING_QUEUE, PAUSING_QUEUE, {
    ...WAITING,
    weight: 1,
  });
  await forAll(7, [steps], async (ledger, played) => {
    await ledger.play([
      dynamicWith({}),
      ...tenants.map((tenant) => ({ kind: 'add', count: 8, owner: { tenant } })),
      { kind: 'take', slots: 21 },
      ...played,
    ]);
    const endOf = (tenant) =>
      Math.max(ledger.accountOf(tenant).pausedUntil, ledger.accountOf(tenant).heldUntil);
    for (const tenant of [undefined, ...tenants]) {
      const { pausedUntil, heldUntil } = ledger.accountOf(tenant);
      const stats = await ledger.store.handleOf(tenant).stats();
      expect(stats.paused).toBe(pausedUntil > ledger.now);
      expect(stats.heldUntil).toEqual(heldUntil > ledger.now ? new Date(heldUntil) : undefined);
    }

    const expected = tenants.map((tenant) => Math.max(ledger.now, endOf(undefined), endOf(tenant)));
    const firstStarts = tenants.map(() => Infinity);
    ledger.observe = (job) => {
      const at = tenants.indexOf(job?.tenant);
      if (job) firstStarts[at] = Math.min(firstStarts[at], ledger.now);
    };
    while ((await ledger.work({ slots: 30 })).length > 0);
    expect(firstStarts).toEqual(expected);
  });
});

test("the job that asked for a hold is its tenant's first of its priority afterwards", SLOW, async () => {
  const arrivals = adding(1, EQUALS.slice(0, 3), { count: fc.constantFrom(1, 3, 300) });
  const before = history(
    adding(4, EQUALS.slice(0, 3), { count: fc.constant(3), costs, priority: fc.nat(1) }),
    TAKING,
    WAITING,
  );
  const after = fc.array(arrivals.arbitrary, { maxLength: 2 });
  const settings = fc.oneof(tenantLimits, fc.constant({ agingPerMinute: 1e-6 }));
  await forAll(
    8,
    [settings, before, index, fc.boolean(), after],
    async (ledger, change, steps, at, whole, later) => {
      await ledger.play([
        dynamicWith(change),
        { kind: 'add', count: 3, owner: { tenant: 'a' } },
        { kind: 'take', slots: 2 },
        ...steps,
      ]);
      const held = ledger.running[at % ledger.running.length];
      await ledger.play(later.slice(1));
      await ledger.hold({ whole, ms: MINUTE }, held);
      await ledger.play([...later.slice(0, 1), { kind: 'wait', ms: LONGEST_MS }]);
      const isEqual = (job) => job.tenant === held.tenant && job.priority === held.priority;
      let first;
      for (let jobs; !first && (jobs = await ledger.work({ slots: 50 })).length > 0; )
        first = jobs.find(isEqual);
      expect(first).toBe(held);
    },
  );
});

test.for([
  ['once', 0, ['older', 'younger', 'fresh']],
  ['a second time', 1, ['younger', 'older', 'fresh']],
])('a job that a stop puts back %s, during a hold, has its place', async ([, stopsBefore, order]) => {
  const withStores = await startStores();
  await withStores(({ clock, onAll }) =>
    onAll(async (store) => {
      const stop = (name, hold) => store.exchange([{ name, outcome: 'stopped', hold }]);
      await store.queue.configure({ dynamic: true, tenantRate: { max: 100, per: '1m' } });
      await store.enqueueAll(['older', 'younger', 'fresh'].map((name) => ({ name, tenant: 'a' })));
      for (let n = 0; n < stopsBefore; n++) await stop(...(await store.exchange([], 1)));
      await store.exchange([], 2);
      await stop('younger', { tenant: 'a', untilMs: clock.now() + MINUTE });
      await stop('older');
      expect(await store.order()).toEqual(order);
    }),
  );
});
