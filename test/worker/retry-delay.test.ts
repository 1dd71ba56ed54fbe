import { expect, test } from 'vitest';
import { retryDelayMs } from '../../src/support/waiting.ts';

// docs/reference/guarantees.md promises 2 s from a server's return. The fault tests can't time that on a busy machine.
test.for([0, 1, 5, 10, 100, 10_000])('after %i failures, the next try is under a second away', (failures) => {
  expect(retryDelayMs(failures)).toBeGreaterThan(0);
  expect(retryDelayMs(failures)).toBeLessThan(1000);
});
