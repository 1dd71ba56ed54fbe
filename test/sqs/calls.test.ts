import { SQSClient } from '@aws-sdk/client-sqs';
import { defineJob } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { blockFor } from '../support/blocking.ts';
import { openClient } from '../support/clients.ts';
import { failure, REGION } from '../support/sqs-server.mjs';
import { EMPTY, eventsOf, gate, items, range, setUp } from './set-up.ts';

const SEND = 'SendMessageBatch';
const never = () => new Promise(() => {});

describe('a call that close() overtakes rejects with CLIENT_CLOSED', () => {
  async function expectClosed(client, call, isUnderWay) {
    const outcome = call.catch((error) => error);
    await expect.poll(isUnderWay).toBe(true);
    await client.close();
    expect(await outcome).toMatchObject({ code: 'CLIENT_CLOSED' });
  }

  test.each([
    ['ListQueues', (client) => client.queues()],
    ['GetQueueAttributes', (client) => client.queues()],
    ['GetQueueUrl', (client) => client.queue('mail').stats()],
    ['PurgeQueue', (client) => client.queue('mail').clear()],
    ['CreateQueue', (client) => client.queue('new').create()],
  ])('while %s is out', async (action, call) => {
    const { sqs, client } = await setUp('mail');
    sqs.intercept(action, never);
    await expectClosed(client, call(client), () => sqs.callsTo(action).length > 0);
  });

  test('between its tries', async () => {
    const { sqs, client } = await setUp();
    sqs.intercept('ListQueues', () => failure('InternalError', 500));
    await expectClosed(client, client.queues(), () => sqs.callsTo('ListQueues').length > 1);
  });

  test('while the SDK looks for credentials', async () => {
    const { sqs } = await setUp();
    let isLooking = false;
    const credentials = () => new Promise(() => (isLooking = true));
    const own = new SQSClient({ region: REGION, endpoint: sqs.endpoint, credentials });
    const client = await openClient(sqs.url, { sqs: own, timeout: '1h' });
    await expectClosed(client, client.queues(), () => isLooking);
  });
});

test('an enqueue does not time out because its own process was blocked', async () => {
  const { sqs, queues } = await setUp('default');
  const client = await openClient(sqs.url, { timeout: '2s' });
  sqs.intercept(SEND, (_, next) => {
    blockFor(2100);
    return next();
  });
  await client.enqueue('Job');
  expect(await queues.default.counts()).toEqual({ visible: 1, hidden: 0 });
});

test('an enqueue that was throttled is not put in doubt by a try that a block has left no time for', async () => {
  const { sqs } = await setUp('default');
  sqs.intercept(SEND, () => (sqs.callsTo(SEND).length === 1 ? failure('RequestThrottled') : never()));
  const own = new SQSClient({ region: REGION, endpoint: sqs.endpoint, maxAttempts: 1 });
  const blockAfterFailure = (next) => (call) =>
    next(call).catch((error) => {
      setImmediate(blockFor, 2000);
      throw error;
    });
  own.middlewareStack.add(blockAfterFailure, { step: 'initialize' });
  const client = await openClient(sqs.url, { sqs: own, timeout: '2s' });
  await expect(client.enqueue('Job')).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE', stored: 'no' });
});

describe('a burst', () => {
  test('of dead jobs is buried with at most 64 calls open', async () => {
    const { sqs, client, queues } = await setUp('default');
    const [allStarted, lanesFull] = [gate(), gate()];
    let started = 0;
    const run = async () => {
      if (++started === 200) allStarted.open();
      await allStarted.opened;
      throw new Error('no');
    };
    const job = defineJob({ name: 'Fail', retry: 0, run });
    await client.enqueueMany(job, items(200));
    let most = 0;
    sqs.intercept(SEND, async (_, next) => {
      most = Math.max(most, sqs.callsTo(SEND).filter(({ isOpen }) => isOpen).length);
      if (most === 64) lanesFull.open();
      await lanesFull.opened;
      return next();
    });
    await client.work({ jobs: [job], concurrency: 200 });

    await expect.poll(() => queues.default.counts()).toEqual(EMPTY);
    expect(await queues.default.dead.counts()).toEqual({ visible: 200, hidden: 0 });
    expect(most).toBe(64);
  });

  test('that gets no answer fails unsent behind the calls that were open', async () => {
    const { sqs } = await setUp('default');
    sqs.intercept(SEND, never);
    const client = await openClient(sqs.url, { timeout: '2s' });
    const errors = await Promise.all(
      range(200).map(() => client.enqueueMany('Job', [{}]).catch((error) => error)),
    );
    expect(errors.map(({ stored }) => stored)).toEqual(range(200).map((n) => (n < 64 ? 'maybe' : 'no')));
  });
});

describe('a call is made again', () => {
  test.each([
    ['RequestTimeout', 400],
    ['RequestTimeoutException', 408],
  ])('after %s', async (name, status) => {
    const { sqs, client, queues } = await setUp('default');
    const mend = sqs.intercept(SEND, () => mend() ?? failure(name, status));
    await client.enqueue('Job');
    expect(await queues.default.counts()).toEqual({ visible: 1, hidden: 0 });
  });

  test("with AWS's time when this machine's clock is an hour slow", async () => {
    const { sqs, client } = await setUp('default');
    sqs.intercept('GetQueueUrl', (_, next, { headers }) => {
      const awsTime = new Date(Date.now() + 3_600_000);
      const signed = headers['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:');
      if (awsTime - new Date(signed) < 900_000) return next();
      return { ...failure('SignatureDoesNotMatch', 403), headers: { date: awsTime.toUTCString() } };
    });
    await client.enqueue('Job');
    expect(sqs.callsTo('GetQueueUrl')).toHaveLength(2);
  });
});

test.each([
  ['PurgeQueueInProgress', 'PurgeQueue', (queue) => queue('mail').clear(), /\)\. SQS allows one purge/],
  ['QueueDeletedRecently', 'CreateQueue', (queue) => queue('new').create(), /\)\. A deleted queue's name/],
  ['KmsDisabled', 'GetQueueUrl', (queue) => queue('mail').stats(), /\)\. Check the queue's KMS key/],
  ['SignatureDoesNotMatch', 'GetQueueUrl', (queue) => queue('mail').stats(), /\)\. Check the credentials/],
])('%s is refused at once, with its own advice', async (name, action, call, advice) => {
  const { sqs, client } = await setUp('mail');
  sqs.intercept(action, () => failure(name, 403));
  const error = await call((queue) => client.queue(queue)).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'STORE_REFUSED', message: expect.stringMatching(advice) });
  expect(sqs.callsTo(action)).toHaveLength(1);
});

test('a worker at the limit of messages in flight names that limit', async () => {
  const { sqs, client } = await setUp('default');
  sqs.intercept('ReceiveMessage', () => failure('OverLimit', 403));
  const { error } = eventsOf(await client.work({ jobs: [defineJob({ name: 'Job', run() {} })] }));
  await expect.poll(() => error[0]?.message).toMatch(/120,000 messages in flight/);
});
