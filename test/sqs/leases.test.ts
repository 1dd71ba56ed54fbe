import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob } from 'fairturn';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { blockFor } from '../support/blocking.ts';
import { drain } from '../support/clients.ts';
import { gatedJob, recordingJob } from '../support/jobs.ts';
import { failure } from '../support/sqs-server.mjs';
import { EMPTY, eventsOf, gate, items, openPolls, refuseEntries, setUp } from './set-up.ts';

const VISIBILITY = 'ChangeMessageVisibilityBatch';

/** Gives a function that moves time on, for the worker and for SQS. A short lease could lapse on a busy machine. */
function clocks() {
  let aheadMs = 0;
  for (const clock of [performance, Date]) {
    const now = clock.now.bind(clock);
    const spy = vi.spyOn(clock, 'now').mockImplementation(() => now() + aheadMs);
    onTestFinished(() => spy.mockRestore());
  }
  return (seconds) => void (aheadMs += seconds * 1000);
}

describe('a lease', () => {
  test('is extended through a graceful stop, while another worker polls', async () => {
    const { sqs, client, queues } = await setUp('default');
    const { job, started, finish } = gatedJob();
    await client.enqueue(job, 'long');
    const pass = clocks();
    const worker = await client.work({ jobs: [job], lease: '2m', concurrency: 1 });
    await expect.poll(() => started).toEqual(['long']);
    await client.work({ jobs: [job], lease: '2m' });

    const stopping = worker.stop({ timeout: '1h' });
    for (const extensions of [1, 2, 3]) {
      pass(63);
      await expect
        .poll(() => sqs.callsTo(VISIBILITY).filter(({ isOpen }) => !isOpen))
        .toHaveLength(extensions);
      expect(await queues.default.counts()).toEqual({ visible: 0, hidden: 1 });
    }
    finish('long');
    expect(await stopping).toEqual({ handedBack: [], unconfirmed: [] });
    expect(started).toEqual(['long']);
    expect(await queues.default.counts()).toEqual(EMPTY);
  });

  test('whose late extension is refused after the delete harms nothing', async () => {
    const { sqs, client, queues, warnings } = await setUp('default');
    const extension = gate();
    sqs.intercept(VISIBILITY, (input) =>
      extension.opened.then(() => refuseEntries(input, 'ReceiptHandleIsInvalid')),
    );
    const { job, started, finish } = gatedJob();
    await client.enqueue(job, 'long');
    const pass = clocks();
    const worker = await client.work({ jobs: [job], lease: '2m', concurrency: 1, untilEmpty: true });
    const events = eventsOf(worker);
    await expect.poll(() => started).toEqual(['long']);
    pass(63);
    await expect.poll(() => sqs.callsTo(VISIBILITY)).toHaveLength(1);

    finish('long');
    await expect.poll(() => queues.default.counts()).toEqual(EMPTY);
    extension.open();
    await worker.stopped;
    expect(events).toMatchObject({ completed: [{ job: { input: 'long' } }], failed: [], error: [] });
    expect(sqs.callsTo(VISIBILITY)).toHaveLength(1);
    expect(warnings()).toEqual([]);
  });

  test("whose extension is late can't undo a retry's backoff", async () => {
    const { sqs, client } = await setUp('default');
    const extension = gate();
    const applied = [];
    sqs.intercept(VISIBILITY, async ({ Entries: [{ VisibilityTimeout }] }, next) => {
      if (VisibilityTimeout === 120) await extension.opened;
      applied.push(VisibilityTimeout);
      return next();
    });
    const { job, started, fail } = gatedJob({ backoff: () => '1h' });
    await client.enqueue(job, 'long');
    const pass = clocks();
    await client.work({ jobs: [job], lease: '2m' });
    await expect.poll(() => started).toEqual(['long']);
    pass(63);
    await expect.poll(() => sqs.callsTo(VISIBILITY)).toHaveLength(1);

    fail('long', new Error('no'));
    setTimeout(() => extension.open(), 100);
    await expect.poll(() => applied).toEqual([120, 3600]);
  });

  test('that SQS no longer honours aborts its job', async () => {
    const { sqs, client } = await setUp('default');
    sqs.intercept(VISIBILITY, (input) => refuseEntries(input, 'MessageNotInflight'));
    const { job, running } = gatedJob();
    await client.enqueue(job, 'long');
    await client.work({ jobs: [job], lease: '1s', concurrency: 1 });
    await expect.poll(() => running.get('long')?.signal.reason?.code).toBe('LEASE_LOST');
  });
});

describe('a stop', () => {
  test('releases what an open poll brings, and starts no other', async () => {
    const { sqs, client, queues } = await setUp('default');
    const reply = gate();
    sqs.intercept('ReceiveMessage', (_, next) => next().then((brought) => reply.opened.then(() => brought)));
    const { job, ran } = recordingJob();
    await client.enqueueMany(job, items(3));
    const worker = await client.work({ jobs: [job], lease: '5m' });
    await expect.poll(() => queues.default.counts()).toEqual({ visible: 0, hidden: 3 });

    const stopping = worker.stop();
    // Longer than the grace that every stop gives.
    setTimeout(() => reply.open(), 1000);
    await stopping;
    expect(await queues.default.counts()).toEqual({ visible: 3, hidden: 0 });
    expect(sqs.callsTo('ReceiveMessage')).toHaveLength(1);
    expect(ran).toEqual([]);
  });

  test('loses no job that is sent during its last poll, after a restart', async () => {
    const { sqs, client, queues } = await setUp('default');
    const { job, ran } = recordingJob();
    const removeLayer = sqs.shortenPolls();
    await (await client.work({ jobs: [job] })).stop();
    expect(openPolls(sqs)).toEqual([]);
    removeLayer();
    const worker = await client.work({ jobs: [job] });
    await expect.poll(() => openPolls(sqs)).toHaveLength(1);

    const receives = sqs.callsTo('ReceiveMessage').length;
    await Promise.all([worker.stop(), client.enqueue(job, 'just then')]);
    expect(sqs.callsTo('ReceiveMessage')).toHaveLength(receives);
    expect(await queues.default.counts()).toEqual({ visible: 1, hidden: 0 });
    expect(ran).toEqual([]);
  });

  test('keeps to its timeout while a poll is open', async () => {
    const { sqs, client } = await setUp('default');
    const worker = await client.work({ jobs: [recordingJob().job] });
    await expect.poll(() => openPolls(sqs)).toHaveLength(1);
    await worker.stop({ timeout: '100ms' });
    expect(openPolls(sqs)).toHaveLength(1);
  });

  test('hands back an unfinished job, even if its own open poll catches it', async () => {
    const { sqs, client, queues } = await setUp('default');
    const { job, started } = gatedJob();
    const id = await client.enqueue(job, 'long');
    const worker = await client.work({ jobs: [job], lease: '5m' });
    await expect.poll(() => started.length === 1 && openPolls(sqs).length === 1).toBe(true);

    expect(await worker.stop({ timeout: 0 })).toEqual({ handedBack: [id], unconfirmed: [] });
    expect(await queues.default.counts()).toEqual({ visible: 1, hidden: 0 });
    expect(started).toEqual(['long']);
  });

  test('sends the deletes that were put off, and releases what was fetched ahead', async () => {
    const { client, queues } = await setUp('default');
    let ran = 0;
    const job = defineJob({ name: 'Count', run: () => void (++ran === 43 && worker.stop()) });
    await client.enqueueMany(job, items(100));
    const worker = await client.work({ jobs: [job], concurrency: 1 });
    await worker.stopped;
    expect(await queues.default.counts()).toEqual({ visible: 57, hidden: 0 });
  });

  test('names the jobs whose deletes SQS never confirmed', async () => {
    const { sqs, client } = await setUp('default');
    sqs.intercept('DeleteMessageBatch', () => failure('InternalError', 500));
    const { job, started, finish } = gatedJob();
    const id = await client.enqueue(job, 'long');
    const worker = await client.work({ jobs: [job], concurrency: 1 });
    await expect.poll(() => started).toEqual(['long']);

    const stopping = worker.stop({ timeout: '200ms' });
    finish('long');
    expect(await stopping).toEqual({ handedBack: [], unconfirmed: [id] });
  });
});

describe('a worker', () => {
  test('deletes again what was throttled or failed within a batch', async () => {
    const { sqs, client, queues } = await setUp('default');
    let calls = 0;
    sqs.intercept('DeleteMessageBatch', async (input, next) => {
      if (++calls <= 8) return failure('RequestThrottled');
      if (calls % 2 === 0 || input.Entries.length === 1) return next();
      const [{ Id }, ...Entries] = input.Entries;
      const { status, body } = await next({ ...input, Entries });
      return { status, body: { ...body, Failed: [{ Id, Code: 'InternalError', SenderFault: false }] } };
    });
    const { job, ran } = recordingJob();
    await client.enqueueMany(job, items(25));
    await client.work({ jobs: [job], lease: '5m' });
    await expect.poll(() => queues.default.counts()).toEqual(EMPTY);
    expect(ran).toHaveLength(25);
  });

  test('reports failing receives once, serves its other queues meanwhile, and recovers', async () => {
    const { sqs, client } = await setUp('broken', 'sound');
    const mend = sqs.intercept('ReceiveMessage', (input, next) =>
      input.QueueUrl.endsWith('/broken') ? undefined : next(),
    );
    const { job, ran } = recordingJob();
    for (const queue of ['broken', 'sound']) await client.enqueue(job, queue, { queue });
    const worker = await client.work({ jobs: [job], queues: ['broken', 'sound'] });
    const events = eventsOf(worker);
    await expect.poll(() => [ran, worker.status().storeReachable]).toEqual([['sound'], false]);

    mend();
    await expect.poll(() => [ran, worker.status().storeReachable]).toEqual([['sound', 'broken'], true]);
    expect(events.error).toMatchObject([
      { code: 'STORE_UNAVAILABLE', message: expect.stringContaining('"broken"') },
    ]);
  });

  test('does not start a message whose lease ran out while its event loop was blocked', async () => {
    const { sqs, client } = await setUp('default');
    const received = [];
    sqs.intercept('ReceiveMessage', async (input, next) => {
      const reply = await next({ ...input, MaxNumberOfMessages: 2 });
      received.push(...(reply.body.Messages ?? []).map(({ Body }) => Body));
      return reply;
    });
    const attempts = new Map();
    const job = defineJob({
      name: 'Block',
      async run(input, { attempt }) {
        const isFirst = attempts.size === 0;
        attempts.set(input, attempt);
        if (isFirst) blockFor(1100);
        await sleep(0);
      },
    });
    await client.enqueueMany(job, items(2));
    await drain(client, { jobs: [job], lease: '1s' });
    expect(received.filter((body) => body === '1')).toHaveLength(2);
    expect(attempts.get(1)).toBe(1);
  });
});
