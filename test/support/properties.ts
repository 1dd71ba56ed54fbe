import { sized } from './effort.ts';

/** fast-check's settings. FAIRTURN_TEST_SEED tries other cases, and FAIRTURN_TEST_RUNS multiplies their number. */
export function seeded(numRuns) {
  const { FAIRTURN_TEST_SEED = '1', FAIRTURN_TEST_RUNS = sized(1, 3) } = process.env;
  return { seed: Number(FAIRTURN_TEST_SEED), numRuns: Math.ceil(numRuns * Number(FAIRTURN_TEST_RUNS)) };
}
