import { defineJob } from 'fairturn';
import { expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { expectRefusal } from '../support/refusals.ts';

const { job } = recordingJob();

test.each([
  [{ concurency: 2 }, 'Did you mean "concurrency"?'],
  [{ concurrency: 0 }, 'concurrency must be a positive whole number'],
  ...[0, -1, 1.5, '2', Infinity, null].map((weight) => [
    { queues: [['a', weight]] },
    'weight must be a positive whole number',
  ]),
  [{ queues: [{ name: 'a', wieght: 2 }] }, 'Did you mean "weight"?'],
  [{ queues: ['a', ['a', 2]] }, '"a" is listed twice'],
  [{ queues: [] }, 'no queue to serve'],
  [{ queues: 'a' }, 'queues must be an array'],
  [{ concurrency: 2, queues: [{ name: 'a', reservedSlots: 3 }] }, 'add up to 3 and the worker has 2 slots'],
  [{ concurrency: 2, queues: [{ name: 'a', reservedSlots: 2 }, 'b'] }, 'leaves none for "b"'],
  [{ queues: [{ name: 'a', reservedSlots: 3, maxSlots: 2 }] }, 'more than its maxSlots'],
  [{ queues: [{ name: 'a', maxSlots: 0 }] }, 'maxSlots must be a positive whole number'],
  [{ strategy: 'StrictPriority' }, 'strategy must be a function such as'],
  [{ strategy: () => ['a'] }, 'a next(now) method'],
  [{ emptyDelay: 10 }, 'emptyDelay must be a duration with a unit'],
  [{ jobs: [defineJob({ name: 'Bare' })] }, '"Bare" has no handler'],
  [{ jobs: [job, recordingJob().job] }, 'two jobs are named "Record"'],
  [{ jobs: ['Record'] }, 'must be a job from defineJob'],
])('starts no worker with %o', async (options, said) => {
  const client = await openClient('sqlite::memory:');
  await expectRefusal(() => client.work({ jobs: [job], ...options }), said);
  expect(await client.workers()).toEqual([]);
});

test('goes on running after a stop or a listener that it refuses', async () => {
  const worker = await (await openClient('sqlite::memory:')).work({ jobs: [job] });
  await expectRefusal(() => worker.stop({ timeout: 25 }), 'timeout must be a duration');
  await expectRefusal(() => worker.on('complete', () => {}), 'Did you mean "completed"?');
  expect(worker.status().state).toBe('running');
});
