import { defineJob } from 'fairturn';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { drain } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { eventsOf, setUp } from './set-up.ts';

describe('what is sent', () => {
  test.each([
    [{ id: 1, tags: ['a'] }, '{"id":1,"tags":["a"]}'],
    ['plain "text"\n', 'plain "text"\n'],
    [undefined, '{}'],
    ['', '""'],
    ['nul \0', '"nul \\u0000"'],
    [['\uFFFF'], '["\\uffff"]'],
  ])('for %j has a body that Shoryuken reads', async (input, body) => {
    const { client, queues } = await setUp('default');
    await client.enqueue('Billing::Charge', input);
    const [message] = await queues.default.receive();
    expect(message.Body).toBe(body);
    expect(message.MessageAttributes.shoryuken_class).toMatchObject({
      DataType: 'String',
      StringValue: 'Billing::Charge',
    });
  });

  test('comes back as it was given, with its id', async () => {
    const { client } = await setUp('default');
    const awkward = [
      undefined,
      null,
      '',
      ' ',
      '123',
      123,
      'null',
      '{}',
      {},
      ' {"a":1} ',
      [],
      [[]],
      '\uFFFE',
      '\r\n',
      ['😀'],
    ];
    const inputs = [
      ...awkward,
      ...fc
        .sample(fc.jsonValue({ stringUnit: 'binary-ascii' }), { seed: 5, numRuns: 100 })
        .map((value) => JSON.parse(JSON.stringify(value))),
    ];
    const seen = new Map();
    const job = defineJob({ name: 'Echo', run: (input, { id }) => void seen.set(id, input) });
    const ids = await client.enqueueMany(
      job,
      inputs.map((input) => ({ input })),
    );
    await drain(client, { jobs: [job], concurrency: 10 });
    expect(seen).toEqual(new Map(ids.map((id, index) => [id, inputs[index]])));
  });

  test('carries spread arguments, meta and any tenant, which is also its group', async () => {
    const { sqs, client } = await setUp('default');
    const seen = {};
    const job = defineJob({
      name: 'Echo',
      spread: true,
      run: (input, { tenant, meta }) => void (seen[tenant] = [input, meta]),
    });
    await client.enqueueMany(job, [
      { input: [1, 'two'], tenant: 'acme', meta: { trace: 'x' } },
      { input: [], tenant: 'Café Noir' },
    ]);
    await drain(client, { jobs: [job] });
    expect(seen).toEqual({ acme: [[1, 'two'], { trace: 'x' }], 'Café Noir': [[], {}] });
    const groups = sqs.callsTo('SendMessageBatch')[0].input.Entries.map((entry) => entry.MessageGroupId);
    expect(groups).toEqual(['acme', expect.stringMatching(/^[\da-f]{64}$/)]);
  });
});

describe("another sender's message", () => {
  test('is JSON if it is an object or an array, and else text', async () => {
    const { client, queues } = await setUp('default');
    const bodies = ['{"id":1}', '\uFEFF [1]\r\n', 'hello', '007', '42', '{"cut off', '"],"class":"Other'];
    for (const body of bodies)
      await queues.default.send(body, { shoryuken_class: 'Record', fairturn: 'not ours' });
    const { job, ran } = recordingJob();
    await drain(client, { jobs: [job] });
    expect(ran).toEqual([{ id: 1 }, [1], ...bodies.slice(2)]);
  });

  test.each(['ActiveJob::QueueAdapters::ShoryukenAdapter::JobWrapper', 'Shoryuken::ActiveJob::JobWrapper'])(
    'from %s runs under its Active Job name',
    async (wrapper) => {
      const { client, queues } = await setUp('default');
      const user = { _aj_globalid: 'gid://shop/User/7' };
      const envelope = {
        job_class: 'WelcomeJob',
        job_id: 'b3f1',
        arguments: [user, { plan: 'pro', _aj_symbol_keys: ['plan'] }],
      };
      await queues.default.send(JSON.stringify(envelope), { shoryuken_class: wrapper });
      const events = eventsOf(await client.work({ jobs: [recordingJob({ name: 'WelcomeJob' }).job] }));
      const job = { id: 'b3f1', name: 'WelcomeJob', input: ['gid://shop/User/7', { plan: 'pro' }] };
      await expect.poll(() => events.completed).toMatchObject([{ job }]);
    },
  );

  test("that names no job goes to its queue's default job, or to the queue's only one", async () => {
    const { client, queues } = await setUp('uploads', 'events');
    const seen = {};
    const jobOn = (queue, name) =>
      defineJob({ name, queue, run: (input, { id, meta }) => void (seen[name] = { input, id, meta }) });
    const jobs = [jobOn('uploads', 'Scan'), jobOn('uploads', 'Resize'), jobOn('events', 'Log')];
    const { MessageId } = await queues.uploads.send('{"Records":[]}', { source: 's3' });
    await queues.events.send('ping');
    await drain(client, { jobs, queues: [{ name: 'uploads', defaultJob: jobs[1] }, queues.events.arn] });
    expect(seen).toEqual({
      Resize: { input: { Records: [] }, id: MessageId, meta: { source: 's3' } },
      Log: { input: 'ping', id: expect.any(String), meta: {} },
    });
  });

  test.each([
    ['no job', {}, /defaultJob/],
    ['an unknown job', { shoryuken_class: 'Recrod' }, /Did you mean "Record"/],
  ])('that names %s waits for a retry', async (_, texts, hint) => {
    const { client, queues } = await setUp('default');
    await queues.default.send('hello', texts);
    const events = eventsOf(await client.work({ jobs: [recordingJob().job] }));
    await expect
      .poll(() => events.failed)
      .toMatchObject([{ job: { state: 'retrying' }, error: { message: expect.stringMatching(hint) } }]);
    expect(await queues.default.counts()).toEqual({ visible: 0, hidden: 1 });
  });
});
