import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['listings', 'dynamic queues'];
const MEBIBYTE = 'x'.repeat(1024 * 1024);

function largeItems(options) {
  return Array.from({ length: 5 }, (_, index) => ({ input: [index, MEBIBYTE], ...options }));
}

const idsOf = (jobs) => jobs.map(({ id }) => id);

forEachStore((conforms) => {
  conforms('lists and retries large jobs a few at a time, and misses none', NEEDS, async ({ client }) => {
    const ids = await client.enqueueMany('A', largeItems({ delay: '1h' }));
    expect(idsOf((await client.jobs({ state: 'scheduled' })).jobs)).toEqual(ids);

    const changed = [];
    await client.retryJobs({ state: 'scheduled', onProgress: (progress) => changed.push(progress.changed) });
    expect(changed).toEqual([2, 4, 5]);
    expect(idsOf(await client.queue('default').peek())).toEqual(ids);
  });

  conforms('keeps large jobs in order as they fall due and are ranked', NEEDS, async ({ client }) => {
    const queue = client.queue('large');
    const ids = await client.enqueueMany('A', largeItems({ queue: 'large', delay: '1ms' }));
    await drain(client, { jobs: [recordingJob().job] });
    for (const dynamic of [true, false]) {
      await queue.configure({ dynamic });
      expect(idsOf(await queue.peek())).toEqual(ids);
    }
    expect(await queue.clear()).toBe(5);
  });
});
