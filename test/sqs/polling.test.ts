import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob, fairShare, strictPriority, weightedRoundRobin } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { drain } from '../support/clients.ts';
import { gatedJob, recordingJob } from '../support/jobs.ts';
import { gate, items, openPolls, range, setUp } from './set-up.ts';

describe('a long poll on an empty queue', () => {
  test.each(Object.entries({ strictPriority, weightedRoundRobin, fairShare }))(
    'holds up no busy one under %s',
    async (_, strategy) => {
      const { sqs, client, queues } = await setUp('high', 'low');
      const { job, ran } = recordingJob({ queue: 'low' });
      await client.enqueueMany(job, items(200));
      await client.work({ jobs: [job], queues: [['high', 2], 'low'], strategy });

      await expect.poll(() => ran.length).toBe(200);
      const polls = sqs.callsTo('ReceiveMessage').filter(({ input }) => input.QueueUrl === queues.high.url);
      expect(polls.map(({ input, isOpen }) => [input.WaitTimeSeconds, isOpen])).toEqual([
        [0, false],
        [20, true],
      ]);
    },
  );

  test("brings a job that starts ahead of a lower queue's backlog", async () => {
    const { sqs, client } = await setUp('high', 'low');
    const ran = [];
    const job = defineJob({ name: 'Step', queue: 'low', run: (input) => sleep(10, ran.push(input)) });
    await client.enqueueMany(job, items(200));
    await client.work({
      jobs: [job],
      queues: [['high', 2], 'low'],
      strategy: strictPriority,
      concurrency: 1,
    });
    await expect.poll(() => ran.length > 5 && openPolls(sqs).length > 0).toBe(true);

    await client.enqueue(job, 'urgent', { queue: 'high' });
    const ranBefore = ran.length;
    await expect.poll(() => ran).toContain('urgent');
    expect(ran.indexOf('urgent') - ranBefore).toBeLessThan(10);
  });
});

test('strict priority takes all of a higher queue first, though it comes ten at a time', async () => {
  const { client } = await setUp('high', 'low');
  const { job, ran } = recordingJob();
  for (const queue of ['low', 'high'])
    await client.enqueueMany(
      job,
      range(45).map(() => ({ input: queue, queue })),
    );
  await drain(client, {
    jobs: [job],
    queues: [['high', 2], 'low'],
    strategy: strictPriority,
    concurrency: 4,
  });
  expect(ran.lastIndexOf('high')).toBe(44);
  expect(ran).toHaveLength(90);
});

test.each([1, 25])('full queues share jobs by weight at concurrency %i', async (concurrency) => {
  const { client } = await setUp('a', 'b');
  const { job, ran } = recordingJob();
  for (const queue of ['a', 'b'])
    await client.enqueueMany(
      job,
      range(200).map(() => ({ input: queue, queue })),
    );
  await drain(client, { jobs: [job], queues: [['a', 3], 'b'], concurrency });
  const share = ran.slice(40, 240).filter((queue) => queue === 'a').length / 200;
  expect(share).toBeCloseTo(0.75, 1);
});

test("a short poll's false empty is put right by the long poll that follows", async () => {
  const { sqs, client } = await setUp('high', 'low');
  sqs.intercept('ReceiveMessage', (input, next) =>
    input.WaitTimeSeconds === 0 && input.QueueUrl.endsWith('/high') ? { status: 200, body: {} } : next(),
  );
  const ran = [];
  const job = defineJob({ name: 'Step', run: (input) => sleep(20, ran.push(input)) });
  await client.enqueueMany(
    job,
    range(100).map(() => ({ input: 'low', queue: 'low' })),
  );
  await client.enqueueMany(
    job,
    range(5).map(() => ({ input: 'high', queue: 'high' })),
  );
  await client.work({ jobs: [job], queues: [['high', 2], 'low'], strategy: strictPriority, concurrency: 1 });

  await expect.poll(() => ran.filter((queue) => queue === 'high').length).toBe(5);
  expect(ran.lastIndexOf('high')).toBeLessThan(25);
});

test('a receive that hangs holds up the other queues only briefly', async () => {
  const { sqs, client } = await setUp('high', 'low');
  sqs.intercept('ReceiveMessage', (input, next) =>
    input.QueueUrl.endsWith('/high') ? new Promise(() => {}) : next(),
  );
  const { job, ran } = recordingJob({ queue: 'low' });
  await client.enqueueMany(job, items(30));
  await client.work({ jobs: [job], queues: [['high', 2], 'low'], strategy: strictPriority });
  await expect.poll(() => ran.length).toBe(30);
  expect(sqs.callsTo('ReceiveMessage').filter(({ input }) => input.QueueUrl.endsWith('/high'))).toHaveLength(
    1,
  );
});

test('an idle worker makes four receives a queue in its first minute, and an open one brings the next job', async () => {
  const { sqs, client, queues } = await setUp('a', 'b', 'c');
  // Each poll is answered as if its wait had passed, until a minute is used up.
  const waited = new Map();
  sqs.intercept('ReceiveMessage', ({ QueueUrl, WaitTimeSeconds }, next) => {
    waited.set(QueueUrl, (waited.get(QueueUrl) ?? 0) + WaitTimeSeconds);
    return waited.get(QueueUrl) < 60 ? { status: 200, body: {} } : next();
  });
  const { job, ran } = recordingJob();
  await client.work({ jobs: [job], queues: ['a', 'b', 'c'] });
  await expect.poll(() => [...waited.values()]).toEqual([60, 60, 60]);
  const callsSoFar = sqs.calls.length;
  // Longer than the heartbeat and the slow poll, neither of which may cost a call.
  await sleep(1200);
  expect(sqs.calls).toHaveLength(callsSoFar);
  expect(sqs.callsTo('ReceiveMessage').length).toBeLessThanOrEqual(15);

  const [, poll] = openPolls(sqs).toSorted((a, b) => a.input.QueueUrl.localeCompare(b.input.QueueUrl));
  await queues.b.send('hello', { shoryuken_class: job.name });
  await expect.poll(() => ran, { timeout: 10_000 }).toEqual(['hello']);
  expect(poll.isOpen).toBe(false);
});

test('a queue found empty is left alone for the delay, and one that gave a short batch is not', async () => {
  const { sqs, client } = await setUp('quiet', 'busy');
  sqs.intercept('ReceiveMessage', (input, next) =>
    next({ ...input, MaxNumberOfMessages: Math.min(input.MaxNumberOfMessages, 2) }),
  );
  const { job, ran } = recordingJob({ queue: 'busy' });
  await client.enqueueMany(job, items(20));
  await client.work({ jobs: [job], queues: ['quiet', 'busy'], emptyDelay: '1h' });
  await expect.poll(() => ran.length).toBeGreaterThan(0);
  await client.enqueue(job, 'late', { queue: 'quiet' });

  await expect.poll(() => ran.length).toBe(20);
  expect(ran).not.toContain('late');
});

test('one slow job idles no other slot', async () => {
  const { client } = await setUp('default');
  const slow = gatedJob();
  let [running, most, done] = [0, 0, 0];
  const quick = defineJob({
    name: 'Quick',
    async run() {
      most = Math.max(most, ++running + slow.running.size);
      await sleep(10);
      running--;
      done++;
    },
  });
  await client.enqueue(slow.job, 'slow');
  await client.enqueueMany(quick, items(100));
  await client.work({ jobs: [slow.job, quick], concurrency: 10 });

  await expect.poll(() => done).toBe(100);
  expect([...slow.running.keys()]).toEqual(['slow']);
  expect(most).toBe(10);
});

test('a worker with slow jobs takes no more than it can start', async () => {
  const { client, queues } = await setUp('default');
  const { job, started, finish } = gatedJob();
  await client.enqueueMany(job, items(20));
  await client.work({ jobs: [job], concurrency: 2 });
  await expect.poll(() => started.length).toBe(2);
  finish(started[0]);
  await expect.poll(() => started.length).toBe(3);
  await expect.poll(() => queues.default.counts()).toEqual({ visible: 17, hidden: 2 });
});

test('a drain batches its receives and deletes, and holds at most ten unstarted messages', async () => {
  const { sqs, client, queues } = await setUp('default');
  const { job, ran } = recordingJob();
  let [received, mostUnstarted] = [0, 0];
  sqs.intercept('ReceiveMessage', async (_, next) => {
    const reply = await next();
    received += reply.body.Messages?.length ?? 0;
    mostUnstarted = Math.max(mostUnstarted, received - ran.length);
    return reply;
  });
  await client.enqueueMany(job, items(500));
  sqs.calls.length = 0;
  await drain(client, { jobs: [job], concurrency: 25 });

  expect(ran.toSorted((a, b) => a - b)).toEqual(range(500));
  expect(await queues.default.counts()).toEqual({ visible: 0, hidden: 0 });
  expect(sqs.calls.length / 500).toBeLessThanOrEqual(0.3);
  expect(mostUnstarted).toBe(10);
});

test('maxSlots and tiers apply', async () => {
  const { client } = await setUp('bulk', 'web');
  const { job, started } = gatedJob();
  for (const queue of ['bulk', 'web'])
    await client.enqueueMany(
      job,
      range(9).map((n) => ({ input: `${queue} ${n}`, queue })),
    );
  await client.work({ jobs: [job], queues: ['web', { name: 'bulk', tier: 1, maxSlots: 2 }], concurrency: 5 });
  await expect
    .poll(() => started.map((input) => input.split(' ')[0]))
    .toEqual(['bulk', 'bulk', 'web', 'web', 'web']);
});

test('untilEmpty waits for a job that is on its way in the reply to a poll', async () => {
  const { sqs, client } = await setUp('default');
  const [taken, counted] = [gate(), gate()];
  sqs.intercept('GetQueueAttributes', async ({ AttributeNames }, next) => {
    if (AttributeNames.includes('All')) return next();
    await taken.opened;
    return next().finally(() => setTimeout(() => counted.open(), 100));
  });
  const { job, ran } = recordingJob();
  const mend = sqs.intercept('ReceiveMessage', async ({ WaitTimeSeconds }, next) => {
    if (WaitTimeSeconds === 0) return next();
    mend();
    await client.enqueue(job, 'just in time');
    const reply = await next();
    taken.open();
    return counted.opened.then(() => reply);
  });
  await drain(client, { jobs: [job] });
  expect(ran).toEqual(['just in time']);
});
