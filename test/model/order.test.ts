import fc from 'fast-check';
import { test } from 'vitest';
import { seeded } from '../support/properties.ts';
import { startStores } from './driver.ts';
import { Trial } from './trial.ts';

// Few values, so that ties and collisions are the common case.
const priority = fc.constantFrom(0, 0, 0, 2, 2, -1.5);
const index = fc.nat(30);
const ticks = fc.constantFrom(0, 0, 0, 1, 9);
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
  // The window outlasts a run, because Redis measures it on its own clock.
  change(1, 'rate', { max: 3, per: '1d' }, { max: 8, per: '1d' }, null),
  step(1, 'pause', { paused: fc.constantFrom(false, false, true) }),
];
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
    name: 'every limit',
    kinds: [...jobSteps(...TENANTS), CAPS, ...LIMITS],
    from: { tenantConcurrency: 2, concurrency: 4, rate: { max: 8, per: '1d' } },
  },
  { name: 'aging', kinds: [...jobSteps(...TENANTS), CAPS, ...LIMITS, AGING], from: { agingPerMinute: 1 } },
];

test.each(MIXES)(
  'SQLite, Redis and a simple model agree on the order, with $name',
  { timeout: 600_000 },
  async ({ kinds, from }) => {
    const withStores = await startStores();
    const property = fc.asyncProperty(fc.array(fc.oneof(...kinds), { maxLength: 80, size: 'max' }), (steps) =>
      withStores(async (stores) => {
        const trial = new Trial(stores);
        await trial.play([{ kind: 'configure', change: { dynamic: true, ...from } }, ...steps]);
        await trial.drain();
      }),
    );
    // fast-check would spend many of so few runs on very short lists.
    await fc.assert(property, { ...seeded(14), unbiased: true });
  },
);
