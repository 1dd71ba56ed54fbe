import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { SQSClient } from '@aws-sdk/client-sqs';
import { connect, defineJob } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { drain, openClient } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { scratchFolder } from '../support/scratch.ts';
import { failure, REGION } from '../support/sqs-server.mjs';
import { items, range, refuseEntries, setUp } from './set-up.ts';

const SEND = 'SendMessageBatch';
const errorWith = (code, pattern) => ({ code, message: expect.stringMatching(pattern) });
const runNode = (...args) => promisify(execFile)(process.execPath, args, { timeout: 40_000 });

describe('connecting', () => {
  test.each([
    ['sqs://key:hunter2@us-east-1?endpoint=http://127.0.0.1:1', /no credentials/],
    ['sqs://us-east-1?endpoint=http://key:hunter2@127.0.0.1:1', /no credentials/],
    ['sqs://us-east-1/hunter2?endpoint=http://127.0.0.1:1', /must look like/],
    ['sqs://us-east-1?endpiont=hunter2', /Did you mean "endpoint"/],
    ['sqs://us-east-1?endpoint=hunter2:4566', /http:\/\//],
  ])('refuses %s without repeating it', async (url, reason) => {
    const error = await connect({ url }).catch((thrown) => thrown);
    expect(error).toMatchObject(errorWith('INVALID_OPTION', reason));
    expect(error.message).not.toContain('hunter2');
  });

  test('takes an existing client, and leaves it open', async () => {
    const { sqs, queues } = await setUp('default');
    const own = new SQSClient({ region: REGION, endpoint: sqs.endpoint });
    own.destroy = () => expect.unreachable();
    const client = await connect({ url: `sqs://${REGION}?endpoint=http://127.0.0.1:1`, sqs: own });
    await client.enqueue('Job');
    await client.close();
    expect(await queues.default.counts()).toEqual({ visible: 1, hidden: 0 });
  });

  test('without the SDK gives the install command', async () => {
    const hooks = join(scratchFolder(), 'hooks.mjs');
    writeFileSync(
      hooks,
      `export const resolve = (name, context, next) => next(name.replace('@aws-sdk', '@absent'), context);`,
    );
    const script = `
      (await import('node:module')).register((await import('node:url')).pathToFileURL(${JSON.stringify(hooks)}));
      const { connect } = await import('fairturn');
      await connect({ url: 'sqs://${REGION}?endpoint=http://127.0.0.1:1' }).catch((error) => console.log(error.message));`;
    expect((await runNode('--input-type=module', '-e', script)).stdout).toContain(
      'npm install @aws-sdk/client-sqs',
    );
  });

  test('lets a process exit once its client is idle and its worker has stopped', async () => {
    const { sqs } = await setUp('default');
    const script = `
      const { connect, defineJob } = await import('fairturn');
      const client = await connect({ url: ${JSON.stringify(sqs.url)} });
      const job = defineJob({ name: 'Say', run: (input) => { console.log(input); worker.stop({ timeout: '50ms' }); } });
      await client.enqueue(job, 'ran');
      const worker = await client.work({ jobs: [job] });`;
    expect((await runNode('--input-type=module', '-e', script)).stdout).toBe('ran\n');
  });
});

describe('a queue', () => {
  test('is named by name, URL or ARN', async () => {
    const { client, queues } = await setUp('mail');
    const { job, ran } = recordingJob();
    const names = ['mail', queues.mail.url, queues.mail.arn];
    for (const queue of names) await client.enqueue(job, queue, { queue });
    await drain(client, { jobs: [job], queues: [queues.mail.url] });
    expect(ran).toEqual(names);
  });

  test.each([
    ['missing', 'QUEUE_NOT_FOUND', /"missing".*fairturn queue NAME create/],
    ['mail:urgent', 'INVALID_OPTION', /can't name an SQS queue/],
    ['arn:aws:sqs:eu-west-1:000000000000:mail', 'INVALID_OPTION', /is in eu-west-1/],
  ])('such as %s fails an enqueue, and a worker at its start', async (queue, code, reason) => {
    const { client } = await setUp('mail');
    const { job } = recordingJob({ queue });
    await expect(client.enqueue(job)).rejects.toMatchObject(errorWith(code, reason));
    await expect(client.work({ jobs: [job] })).rejects.toMatchObject(errorWith(code, reason));
  });

  test.each([
    ['mail', 'mail-dead'],
    ['mail.fifo', 'mail-dead.fifo'],
  ])('%s is made on request, with %s', async (queue, dead) => {
    const { client } = await setUp();
    const job = defineJob({ name: 'Fail', queue, retry: 0, run: () => Promise.reject(new Error('no')) });
    await expect(client.enqueue(job)).rejects.toMatchObject({ code: 'QUEUE_NOT_FOUND', stored: 'no' });
    await client.queue(queue).create();
    await client.queue(queue).create();
    await client.enqueue(job);
    await client.work({ jobs: [job] });
    const waiting = async () =>
      Object.fromEntries((await client.queues()).map(({ name, waiting }) => [name, waiting]));
    await expect.poll(waiting).toEqual({ [queue]: 0, [dead]: 1 });
  });

  test('is counted and cleared', async () => {
    const { client } = await setUp('default');
    await client.enqueueMany('Job', items(3));
    expect(await client.queue('default').clear()).toBe(3);
    expect(await client.queue('default').stats()).toEqual({
      name: 'default',
      dynamic: false,
      paused: false,
      waiting: 0,
      running: 0,
    });
  });
});

describe('sending', () => {
  const sizes = (sqs) =>
    sqs
      .callsTo(SEND)
      .map(({ input }) => input.Entries.length)
      .toSorted((a, b) => b - a);

  test('splits by count and by bytes', async () => {
    const { sqs, client } = await setUp('default');
    await Promise.all(range(25).map((input) => client.enqueue('Job', input)));
    expect(sizes(sqs)).toEqual([10, 10, 5]);
    sqs.calls.length = 0;
    await client.enqueueMany(
      'Job',
      range(3).map(() => ({ input: '€'.repeat(150_000) })),
    );
    expect(sizes(sqs)).toEqual([2, 1]);
  });

  test('refuses a job over 1 MiB before any other is sent', async () => {
    const { sqs, client } = await setUp('default');
    const sending = client.enqueueMany('Job', [{ input: 'small' }, { input: 'x'.repeat(1_048_570) }]);
    await expect(sending).rejects.toMatchObject(errorWith('JOB_TOO_LARGE', /S3/));
    expect(sqs.calls).toEqual([]);
  });

  test('rounds a delay up to whole seconds', async () => {
    const { sqs, client } = await setUp('default');
    await client.enqueueMany('Job', [{}, { delay: '1ms' }, { delay: '15m' }]);
    const [none, short, longest] = sqs.callsTo(SEND)[0].input.Entries.map((entry) => entry.DelaySeconds);
    expect([none, short]).toEqual([undefined, 1]);
    expect(longest).toBeGreaterThan(890);
  });

  test('tries again when throttled, and with only the entries that failed', async () => {
    const { sqs, client, queues } = await setUp('default');
    sqs.intercept(SEND, async (input, next) => {
      const call = sqs.callsTo(SEND).length;
      if (call !== 2) return call === 1 ? failure('RequestThrottled') : next();
      const { body } = await next({ ...input, Entries: input.Entries.slice(2) });
      const Failed = input.Entries.slice(0, 2).map(({ Id }) => ({
        Id,
        Code: 'InternalError',
        SenderFault: false,
      }));
      return { status: 200, body: { ...body, Failed } };
    });
    await client.enqueueMany('Job', items(10));
    expect(sizes(sqs)).toEqual([10, 10, 2]);
    expect((await queues.default.receive()).map(({ Body }) => Number(Body)).toSorted()).toEqual(range(10));
  });

  test('fails only the entry that SQS refuses', async () => {
    const { sqs, client } = await setUp('default');
    sqs.intercept(SEND, async (input, next) => {
      const { body } = await next({ ...input, Entries: input.Entries.slice(1) });
      const { Failed } = refuseEntries({ Entries: input.Entries.slice(0, 1) }, 'InvalidParameterValue').body;
      return { status: 200, body: { ...body, Failed } };
    });
    expect(await Promise.allSettled(range(2).map((input) => client.enqueue('Job', input)))).toMatchObject([
      { reason: { code: 'STORE_REFUSED', stored: 'no' } },
      { status: 'fulfilled' },
    ]);
  });

  test.each([
    ['is throttled', () => failure('RequestThrottled'), 'STORE_UNAVAILABLE', 'no'],
    ['is denied', () => failure('AccessDenied', 403), 'STORE_REFUSED', 'no'],
    ['loses its reply', () => undefined, 'STORE_UNAVAILABLE', 'maybe'],
    ['gets no answer', () => new Promise(() => {}), 'STORE_UNAVAILABLE', 'maybe'],
  ])('that %s says whether the job was stored', async (_, layer, code, stored) => {
    const { sqs } = await setUp('default');
    sqs.intercept(SEND, layer);
    const client = await openClient(sqs.url, { timeout: '1s' });
    await expect(client.enqueue('Job')).rejects.toMatchObject({ code, stored, jobId: expect.any(String) });
  });

  test('many says which jobs are in doubt when batches fail in different ways', async () => {
    const { sqs } = await setUp('default');
    sqs.intercept(SEND, (input, next) => {
      const first = input.Entries[0].MessageBody;
      if (first === '0') return refuseEntries(input, 'InvalidParameterValue');
      return first === '10' ? next() : undefined;
    });
    const client = await openClient(sqs.url, { timeout: '3s' });
    const { storedIds, maybeStoredIds, stored } = await client
      .enqueueMany('Job', items(23))
      .catch((error) => error);
    expect([stored, storedIds.length, maybeStoredIds.length]).toEqual(['no', 10, 3]);
  });

  test('to a FIFO queue fails the jobs behind one that failed, unsent', async () => {
    const { sqs, client } = await setUp('a.fifo');
    const behind = [];
    sqs.intercept(SEND, async () => {
      if (behind.length === 0)
        behind.push(client.enqueue('Job', 2, { queue: 'a.fifo' }).catch((error) => error));
      return failure('AccessDenied', 403);
    });
    await expect(client.enqueue('Job', 1, { queue: 'a.fifo' })).rejects.toMatchObject({ stored: 'no' });
    expect(await behind[0]).toMatchObject({ stored: 'no' });
    expect(sqs.callsTo(SEND)).toHaveLength(1);
  });
});

const { job } = recordingJob();
const kept = recordingJob({ keep: '1h' }).job;

test.each([
  ['priorities', (client) => client.enqueue(job, 1, { priority: 5 })],
  ['tenantWeight', (client) => client.enqueue(job, 1, { tenant: 'a', tenantWeight: 2 })],
  ['unique jobs', (client) => client.enqueue(job, 1, { unique: 'k' })],
  ['unique jobs', (client) => client.enqueue(job, 1, { unique: 'k', onDuplicate: 'replace' })],
  ['sequence on a standard queue', (client) => client.enqueue(job, 1, { sequence: 's' })],
  ['finding a job by its unique key', (client) => client.findJob(job, { unique: 'k' })],
  ['rescheduling', (client) => client.job('1').reschedule({ delay: '1m' })],
  ['recurring jobs', (client) => client.schedule('k').set({ job, every: '1m' })],
  ['delays past 15 minutes', (client) => client.enqueueMany(job, [{}, { delay: '16m' }])],
  ['a delay on a FIFO queue', (client) => client.enqueue(job, 1, { queue: 'a.fifo', delay: '1s' })],
  ['keep', (client) => client.enqueue(kept, 1)],
  ['keep, which', (client) => client.work({ jobs: [kept] })],
  ['keep, which "work" sets', (client) => client.work({ jobs: [job], keep: '1h' })],
  ['keepLogs, which "work" sets', (client) => client.work({ jobs: [job], keepLogs: true })],
  [
    'keepLogs, which "Record" sets',
    (client) => client.work({ jobs: [recordingJob({ keepLogs: true }).job] }),
  ],
  ['history', (client) => client.history()],
  ["reading a job's logs", (client) => client.job('1').logs()],
  ['watching a job', (client) => client.job('1').watch().next()],
  ['results', (client) => client.job('1').result()],
  ['recurring jobs', (client) => client.work({ jobs: [job], schedules: [{ job, every: '1m' }] })],
  ['dynamic queues', (client) => client.queue('default').configure({ dynamic: true })],
  ["a queue's rate limit", (client) => client.queue('default').configure({ rate: { max: 1, per: '1s' } })],
  ['pausing a queue', (client) => client.queue('default').pause()],
  ['peeking at a queue', (client) => client.queue('default').peek()],
  ['looking up a job by id', (client) => client.job('1').get()],
  ['listing workers', (client) => client.workers()],
])('SQS refuses %s by name, with what to do instead', async (what, attempt) => {
  const { sqs, client } = await setUp('default');
  await expect(attempt(client)).rejects.toMatchObject(
    errorWith('UNSUPPORTED', new RegExp(`^SQS does not support ${what}.*\\. \\w.{20}`)),
  );
  expect(sqs.callsTo(SEND)).toEqual([]);
});

test('another store refuses defaultJob', async () => {
  const client = await openClient('sqlite::memory:');
  const working = client.work({ jobs: [job], queues: [{ name: 'default', defaultJob: job }] });
  await expect(working).rejects.toMatchObject(errorWith('UNSUPPORTED', /defaultJob/));
});
