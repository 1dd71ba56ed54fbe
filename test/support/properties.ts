import fc from 'fast-check';
import { expect } from 'vitest';
import { sized } from './effort.ts';

const MOST_ROUNDS = 10;

/** fast-check's settings. FAIRTURN_TEST_SEED tries other cases, and FAIRTURN_TEST_RUNS multiplies their number. */
export function seeded(numRuns) {
  const { FAIRTURN_TEST_SEED = '1', FAIRTURN_TEST_RUNS = sized(1, 3) } = process.env;
  return { seed: Number(FAIRTURN_TEST_SEED), numRuns: Math.ceil(numRuns * Number(FAIRTURN_TEST_RUNS)) };
}

/** A few cases can miss an outcome by chance. So more are tried, until the property has added each of `outcomes` to `seen`. */
export async function assertUntilSeen(property, runs, seen, outcomes) {
  const { seed, numRuns } = seeded(runs);
  const unseen = () => outcomes.filter((outcome) => !seen.has(outcome));
  for (let round = 0; round < MOST_ROUNDS && unseen().length > 0; round++)
    await fc.assert(property, { seed: seed + round, numRuns, endOnFailure: true });
  expect(unseen(), 'outcomes that never came up').toEqual([]);
}
