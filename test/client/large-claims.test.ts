import { describe, expect, test } from 'vitest';
import { drain, openClient } from '../support/clients.ts';
import { numbered, recordingJob } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';

/** Two of these are more than one claim may bring. */
const LARGE = 'x'.repeat(9 * 1024 * 1024);

/** Runs the jobs on seven slots, and says how many each claim brought. */
async function claimSizes(settings, items) {
  const client = await openClient((await startRedis()).url, { queues: settings && { default: settings } });
  const { job } = recordingJob();
  await client.enqueueMany(job, items);
  const sizes = [];
  const strategy = () => ({ next: () => ['default'], found: (_, count) => count > 0 && sizes.push(count) });
  await drain(client, { jobs: [job], concurrency: 7, strategy });
  return sizes;
}

describe.each([
  ['a new plain queue', undefined],
  ['a dynamic queue', { dynamic: true }],
  ['a queue with a cap for tenants', { dynamic: true, tenantConcurrency: 1 }],
])('on Redis, in %s', (_, settings) => {
  test('large jobs are claimed apart, and the small ones behind them together', async () => {
    const items = [{ input: LARGE }, { input: LARGE }, ...numbered('small', 13)];
    const [first, ...later] = await claimSizes(settings, items);
    expect(first).toBe(1);
    expect(Math.max(...later)).toBeGreaterThan(5);
  });
});
