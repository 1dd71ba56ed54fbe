import { describe, expect, test } from 'vitest';
import { ifThorough, sized } from '../support/effort.ts';
import { scratchFolder } from '../support/scratch.ts';
import { runChaos } from './chaos.mjs';
import { OF_A_CLUSTER } from './faults.mjs';

const [JOBS, FAULTS] = sized([1000, 6], [2000, 10]);

const run = (options) => runChaos({ seed: 1, folder: scratchFolder(), ...options });

describe('a short chaos run', { timeout: 240_000 }, () => {
  test.for(['sqlite', 'redis', 'postgres'])(
    'on %s loses nothing, and repeats no job without cause',
    async (store) => {
      const { failures, jobs, faults, sequenced } = await run({ store, jobs: JOBS, faults: FAULTS });
      expect(failures).toEqual([]);
      expect(jobs.accepted).toBe(JOBS);
      expect(sequenced).toBeGreaterThan(JOBS * 0.15);
      expect(Object.values(faults).reduce((sum, count) => sum + count)).toBe(FAULTS);
    },
  );

  test(...ifThorough('on a cluster loses nothing while its slot moves and its master changes'), async () => {
    const { failures, jobs, faults } = await run({
      store: 'cluster',
      jobs: JOBS,
      faults: 5,
      menu: OF_A_CLUSTER,
    });
    expect(failures).toEqual([]);
    expect(jobs.accepted).toBe(JOBS);
    expect(Object.keys(faults)).toEqual(['master killed', 'planned failover', 'slot moved']);
  });

  test.for([
    ['loss', /^lost: producer/],
    ['double', /^ran again with no cause: producer/],
    ['disorder', /^out of order: planted/],
  ])('fails on a planted %s', async ([plant, failure]) => {
    const { failures } = await run({ store: 'sqlite', jobs: 200, faults: 0, plant });
    expect(failures).toEqual([expect.stringMatching(failure)]);
  });

  test.for([
    ['lost-child', /^lost: planted/],
    ['twin-child', /^made twice: planted/],
  ])('fails on a planted %s', async ([plant, failure]) => {
    const { failures } = await run({ store: 'sqlite', jobs: 200, faults: 0, plant });
    expect(failures).toContainEqual(expect.stringMatching(failure));
    expect(failures.filter((line) => !line.includes('planted'))).toEqual([]);
  });
});
