// Payloads that Sidekiq 6, 7 and 8 wrote, and other data in the shapes that 7 and 8 write.
import { readFileSync } from 'node:fs';
import { defineJob } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { drain } from '../support/clients.ts';
import { jobsIn, pathOf, sharedRedis } from './ruby.ts';

const { payloads } = JSON.parse(readFileSync(pathOf('../fixtures/data/sidekiq-payloads.json'), 'utf8'));
const recorded = payloads.map((payload) => ({ ...payload, fields: JSON.parse(payload.raw) }));
const NAMES = [...new Set(recorded.map(({ fields }) => fields.wrapped ?? fields.class))];
const jobsThat = (run) => NAMES.map((name) => defineJob({ name, spread: true, run }));
const argsText = (raw) => /"args":(\[.*\]),"(?:class|jid)"/s.exec(raw)[1];

test("the waiting payloads, pushed to a dynamic queue's inbox, run highest first with their arguments intact", async () => {
  const { client, redis } = await sharedRedis({ dynamic: ['default'] });
  const waiting = recorded.filter(({ key }) => key.startsWith('queue:'));
  await redis.lpush('queue:default', ...waiting.map(({ raw }) => raw));
  const ran = [];
  await drain(client, {
    jobs: jobsThat((_, { id, priority, rawArgs }) => void ran.push({ id, priority, rawArgs })),
  });

  const expected = waiting
    .map(({ raw, fields }) => ({
      id: fields.jid,
      priority: Number(fields.priority ?? 0),
      rawArgs: argsText(raw),
    }))
    .sort((a, b) => b.priority - a.priority);
  expect(ran).toEqual(expected);
  expect([...new Set(ran.map(({ priority }) => priority))]).toEqual([7, 3, 0, -0.5]);
});

describe.each(['6.4.1', '7.3.9', '8.1.7'])('Sidekiq %s', (version) => {
  const sample = (name) => recorded.find((payload) => payload.sidekiq === version && payload.name === name);

  test('its scheduled, retrying and dead jobs are read, with times in its own unit', async () => {
    const { client, redis } = await sharedRedis();
    for (const { key, score, raw } of ['scheduled', 'retry-first', 'dead'].map(sample))
      await redis.zadd(key, score, raw);
    const error = { name: 'ArgumentError', message: 'boom é' };
    const [scheduled] = await jobsIn(client, 'scheduled', 1);
    const [retrying] = await jobsIn(client, 'retrying', 1);
    expect(scheduled).toMatchObject({
      name: 'PlainJob',
      queue: 'parked',
      priority: 7,
      input: 'a',
      attempt: 0,
    });
    expect(scheduled.dueAt.getTime() / 1000).toBeCloseTo(Number(sample('scheduled').score), 2);
    expect(retrying).toMatchObject({ priority: 7, attempt: 1, error });
    expect(retrying.enqueuedAt.toISOString()).toMatch(/^2026-12-25T16:57/);
    expect(await jobsIn(client, 'dead', 1)).toMatchObject([{ attempt: 3, error }]);
  });

  test('its retrying job uses the rest of its retries here, and dies with its bytes', async () => {
    const { client, redis } = await sharedRedis({ dynamic: ['default'] });
    const { raw, fields } = sample('retry-first');
    const attempts = [];
    const run = (_, job) => Promise.reject(new Error(`failure ${attempts.push(job.attempt)}`));
    await redis.zadd('retry', 0, raw);
    await client.work({ jobs: [defineJob({ name: 'FailJob', spread: true, backoff: () => 0, run })] });
    await jobsIn(client, 'dead', 1);

    const [dead] = await redis.zrange('dead', 0, '0');
    expect(attempts).toEqual([2, 3]);
    expect(dead).toContain('"args":[1.0,9007199254740993,[]]');
    expect(dead).toMatch(/"retried_at":\d{10}\.\d+[,}]/);
    expect(JSON.parse(dead)).toMatchObject({ retry_count: 2, priority: 7, failed_at: fields.failed_at });
  });
});

test('runs an Active Job in the envelope of Sidekiq 8 and Rails 7.1', async () => {
  const { client, redis } = await sharedRedis();
  const time = {
    _aj_serialized: 'ActiveJob::Serializers::TimeWithZoneSerializer',
    value: '2030-01-02T09:00:00+09:00',
    time_zone: 'Asia/Tokyo',
  };
  const money = { _aj_serialized: 'MoneySerializer', value: 5, currency: 'EUR' };
  const args = [{ job_class: 'AjJob', arguments: [time, money] }];
  await redis.lpush(
    'queue:default',
    JSON.stringify({ class: 'Sidekiq::ActiveJob::Wrapper', wrapped: 'AjJob', args }),
  );
  const ran = [];
  await drain(client, { jobs: jobsThat((input) => void ran.push(input)) });
  expect(ran).toEqual([[time.value, { value: 5, currency: 'EUR' }]]);
});

test('reads a heartbeat with capsules, despite entries that it cannot read', async () => {
  const info = { queues: ['a', 'b'], weights: [{ a: 3 }, { b: 0 }] };
  const { client, redis } = await sharedRedis();
  await redis.sadd('processes', 'host:1:a', 'host:1:b', 'junk', 'expired', 'text');
  await redis.hset('host:1:a', 'info', JSON.stringify(info));
  await redis.hset('host:1:a:work', 'thread', 'not json');
  await redis.hset('junk', 'info', '[');
  await redis.mset('text', 'x', 'host:1:b:work', 'x');
  await redis.hset('host:1:b', 'info', JSON.stringify({ queues: [], started_at: 1 }));
  expect(await client.workers()).toMatchObject([
    {
      id: 'host:1:a',
      running: [],
      queues: [
        { name: 'a', weight: 3 },
        { name: 'b', weight: 1 },
      ],
    },
    { id: 'host:1:b', running: [] },
  ]);
  await expect(client.queue('b').configure({ dynamic: true })).rejects.toMatchObject({
    code: 'QUEUE_IN_USE',
  });
});
