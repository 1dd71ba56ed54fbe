import fc from 'fast-check';
import { test } from 'vitest';
import { seeded } from '../support/properties.ts';
import { startStores } from './driver.ts';
import { allowance, Trial } from './trial.ts';

// Few values, so that ties and collisions are the common case.
const priority = fc.constantFrom(0, 0, 0, 2, 2, -1.5);
const index = fc.nat(30);
const ticks = fc.constantFrom(0, 0, 0, 1, 9);
const tenant = fc.constantFrom('a', 'a', '', 'c');
const pauseTicks = fc.constantFrom(0, 0, 0, 1, 4, Infinity);
const between = (min, max) => fc.integer({ min, max });
const step = (weight, kind, fields) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }, { noNullPrototype: true }),
});
const change = (weight, name, ...values) =>
  step(weight, 'configure', { change: fc.constantFrom(...values.map((value) => ({ [name]: value }))) });

function jobSteps(...owners) {
  const job = fc
    .tuple(priority, ticks, fc.constantFrom(...owners))
    .map(([priority, ticks, owner]) => ({ priority, ticks, ...owner }));
  return [
    step(10, 'enqueue', { jobs: fc.array(job, { minLength: 1, maxLength: 4 }) }),
    step(10, 'rescore', { index, priority }),
    step(2, 'cancel', { index }),
    step(2, 'revive', { index }),
    step(7, 'take', { slots: between(1, 4) }),
    step(4, 'finish', { index, outcome: fc.constantFrom('done', 'done', 'died'), slots: between(0, 2) }),
    step(3, 'fail', { index, ticks }),
    step(4, 'stop', { stride: between(1, 3) }),
    step(3, 'wait', { ticks: between(1, 12) }),
    change(2, 'dynamic', true, true, true, false),
  ];
}

const TENANTS = [{}, {}, { tenant: 'a' }, { tenant: 'a' }, { tenant: '' }, { tenant: 'c', tenantWeight: 3 }];
const CAPS = change(2, 'tenantConcurrency', 1, 1, 2, 3, null);
const LIMITS = [
  change(1, 'concurrency', 1, 4, null),
  change(1, 'rate', allowance(3, 9), allowance(8, 9), null),
  step(1, 'pause', { ticks: pauseTicks }),
];
const COSTLY = TENANTS.flatMap((owner) => [1, 2, 5, 13].map((cost) => ({ ...owner, cost })));
const BUDGETS = [
  change(1, 'budget', allowance(12, 6), allowance(25, 6), null),
  step(4, 'turnAway', { index, outcome: fc.constantFrom('turnedAway', 'expired'), slots: between(0, 2) }),
  step(5, 'take', { slots: between(1, 4) }),
  step(3, 'wait', { ticks: between(1, 4) }),
];
const HOLDS = [
  step(4, 'hold', { index, whole: fc.constantFrom(false, false, false, true), ticks: between(-1, 6) }),
  step(3, 'pause', { tenant, ticks: pauseTicks }),
  step(2, 'inspect', { tenant }),
];
const ownChange = (name, ...values) =>
  step(1, 'configureTenant', {
    tenant,
    change: fc.constantFrom(...values.map((value) => ({ [name]: value }))),
  });
const TENANT_LIMITS = [
  change(1, 'tenantRate', allowance(1, 5), allowance(3, 5), null),
  change(1, 'tenantBudget', allowance(6, 8), allowance(15, 8), null),
  ownChange('concurrency', 1, 3, null),
  ownChange('rate', allowance(1, 5), allowance(5, 5), null),
  ownChange('budget', allowance(4, 8), allowance(30, 8), null),
];
const ALL_FOUR = {
  rate: allowance(8, 9),
  budget: allowance(25, 6),
  tenantRate: allowance(3, 5),
  tenantBudget: allowance(15, 8),
};
const AGING = change(3, 'agingPerMinute', 1, 10, null);

/** Jobs that change places, and little else: the moves whose effects on each other are the least obvious. */
function shuffleSteps(...owners) {
  const level = between(0, 1);
  const job = fc
    .tuple(level, fc.constantFrom(...owners))
    .map(([priority, owner]) => ({ priority, ticks: 0, ...owner }));
  return [
    step(2, 'enqueue', { jobs: fc.array(job, { minLength: 1, maxLength: 2 }) }),
    step(8, 'rescore', { index, priority: level }),
    step(2, 'take', { slots: between(1, 2) }),
    step(2, 'stop', { stride: between(1, 2) }),
  ];
}

/** A store reads ahead and writes back in batches, which only large claims from long runs of equals reach. */
const IN_BULK = [
  step(6, 'enqueue', {
    jobs: fc
      .tuple(priority, fc.constantFrom(...COSTLY.slice(0, 14)), fc.constantFrom(1, 20, 40))
      .map(([priority, owner, length]) => Array(length).fill({ priority, ticks: 0, ...owner })),
  }),
  step(7, 'take', { slots: between(14, 45) }),
  step(1, 'cancel', { index }),
  step(1, 'stop', { stride: between(2, 9) }),
  step(2, 'wait', { ticks: between(1, 4) }),
  ...HOLDS.slice(0, 2),
  change(1, 'tenantConcurrency', 30, null),
];

const MIXES = [
  { name: 'priorities', kinds: jobSteps({}) },
  { name: 'tenants', kinds: jobSteps(...TENANTS) },
  { name: 're-scorings and stops', kinds: shuffleSteps({}) },
  { name: 're-scorings and stops among tenants', kinds: shuffleSteps({}, {}, {}, { tenant: 'a' }) },
  {
    name: 'capped tenants',
    kinds: [...jobSteps(...TENANTS.slice(1, 5)), CAPS],
    from: { tenantConcurrency: 1 },
  },
  {
    name: 'caps and a rate',
    kinds: [...jobSteps(...TENANTS), CAPS, ...LIMITS],
    from: { tenantConcurrency: 2, concurrency: 4, rate: allowance(8, 9) },
  },
  { name: 'aging', kinds: [...jobSteps(...TENANTS), CAPS, ...LIMITS, AGING], from: { agingPerMinute: 1 } },
  {
    name: 'costs and a budget',
    kinds: [...jobSteps(...COSTLY), ...BUDGETS],
    from: { budget: allowance(12, 6) },
  },
  { name: 'holds and pauses', kinds: [...jobSteps(...COSTLY), ...HOLDS, ...LIMITS, CAPS] },
  {
    name: "tenants' limits",
    kinds: [...jobSteps(...COSTLY), ...BUDGETS.slice(1), ...TENANT_LIMITS, CAPS],
    from: { tenantRate: allowance(1, 5), tenantBudget: allowance(6, 8) },
  },
  { name: 'large claims', kinds: IN_BULK, from: { tenantRate: allowance(50, 5) }, mostSteps: 25 },
  {
    name: 'every limit',
    kinds: [...jobSteps(...COSTLY), ...BUDGETS, ...HOLDS, ...TENANT_LIMITS, ...LIMITS, CAPS],
    from: ALL_FOUR,
  },
  {
    name: 'every limit and aging',
    kinds: [...jobSteps(...COSTLY), ...BUDGETS, ...HOLDS, ...TENANT_LIMITS, ...LIMITS, CAPS, AGING],
    from: { ...ALL_FOUR, agingPerMinute: 1 },
  },
];

test.each(MIXES)(
  'SQLite, Redis, Postgres and a simple model agree on the order, with $name',
  { timeout: 600_000 },
  async ({ kinds, from, mostSteps = 80 }) => {
    const withStores = await startStores();
    const property = fc.asyncProperty(
      fc.array(fc.oneof(...kinds), { maxLength: mostSteps, size: 'max' }),
      (steps) =>
        withStores(async (stores) => {
          const trial = new Trial(stores);
          await trial.play([{ kind: 'configure', change: { dynamic: true, ...from } }, ...steps]);
          await trial.drain();
        }),
    );
    // fast-check would spend many of so few runs on very short lists.
    // To shrink a history takes longer than the test has, and a timeout would hide the failure.
    await fc.assert(property, { ...seeded(3), unbiased: true, endOnFailure: true });
  },
);
