import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../support/properties.ts';
import { startStores } from './driver.ts';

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
    withStores(async ({ onBoth }) => {
      const history = [];
      await onBoth((store) => store.queue.configure({ dynamic: true }));
      for (const { owner, priority, added, taken } of [...bursts, { added: 0, taken: 1000 }]) {
        const item = { ...owner, priority, input: { owner: OWNERS.indexOf(owner), priority } };
        const [sqlite, redis] = await onBoth(async (store) => {
          await store.client.enqueueMany('Job', Array(added).fill(item));
          return store.exchange([], taken);
        });
        expect(redis).toEqual(sqlite);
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
  await fc.assert(property, seeded(40));
});
