// A job that fails on one side and goes on with the other.
import { defineJob } from 'fairturn';
import { expect, test } from 'vitest';
import { drain } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { jobsIn, sharedRedis } from './ruby.ts';

function failingJob(options = {}) {
  const seen = [];
  const run = (_, { attempt, priority, rawArgs }) => {
    seen.push({ attempt, priority, rawArgs });
    throw new TypeError('no good');
  };
  return { seen, job: defineJob({ name: 'Fail', spread: true, run, ...options }) };
}

test('keeps values, types, the priority and the count of attempts, as a job fails on each side in turn', async () => {
  const shared = await sharedRedis({ dynamic: ['default'] });
  const { client, ruby, startSidekiq, ranInRuby, runRubyScheduler } = shared;
  const { job, seen } = failingJob();
  const args =
    '[2**63 - 1, -(2**53) - 1, 1.0, -0.0, 1e20, [], {}, nil, {"b" => 1, "10" => 2, "2" => 3}, "é/\\u0000"]';
  const extra = '{"id" => 2**62 + 1, "ratio" => 2.0, "none" => []}';
  const id = await ruby(`Fail.set(priority: 7, retry: 3, extra: ${extra}).perform_async(*${args})`);
  const handle = client.job(id);

  await handle.setPriority(8);
  await drain(client, { jobs: [job] });
  await handle.setPriority(9.5);
  await runRubyScheduler();
  const sidekiq = await startSidekiq({ addOn: true });
  await expect
    .poll(() => handle.get())
    .toMatchObject({
      state: 'retrying',
      attempt: 2,
      priority: 9.5,
      error: { name: 'ArgumentError', message: 'boom é' },
    });
  sidekiq.kill('SIGKILL');
  await sidekiq.exited;

  for (let attempt = 3; attempt <= 4; attempt++) {
    await handle.retry();
    await drain(client, { jobs: [job] });
  }
  expect(await handle.get()).toMatchObject({ state: 'dead', attempt: 4 });
  const [written, inspected, inspectedExtra] = await ruby(
    `[JSON.generate(${args}), ${args}.inspect, ${extra}.inspect]`,
  );
  expect(await ranInRuby()).toEqual([inspected]);
  expect(await ruby('job = Sidekiq::DeadSet.new.first; [job.args.inspect, job["extra"].inspect]')).toEqual([
    inspected,
    inspectedExtra,
  ]);

  // Sidekiq's "Retry now" takes one off the count.
  await ruby('Sidekiq::DeadSet.new.first.retry');
  await drain(client, { jobs: [job] });
  expect(seen).toEqual([
    { attempt: 1, priority: 8, rawArgs: written },
    { attempt: 3, priority: 9.5, rawArgs: written },
    { attempt: 4, priority: 9.5, rawArgs: written },
    { attempt: 4, priority: 9.5, rawArgs: written },
  ]);
});

test("honours Ruby's retry, retry_queue, dead and backtrace", async () => {
  const { client, ruby } = await sharedRedis();
  await ruby(`{
    default: {}, never: {retry: false}, zero: {retry: 0}, undead: {retry: 0, dead: false},
    moved: {retry_queue: "low"}, two: {backtrace: 2}, none: {backtrace: false}, all: {backtrace: true},
  }.each { |name, options| Fail.set(options).perform_async(name.to_s) }; nil`);
  await drain(client, { jobs: [failingJob().job] });

  const read = (set) =>
    ruby(`Sidekiq::${set}.new.to_h { |job|
      [job.args[0], job.item.merge("stack" => job.error_backtrace, "age" => (Time.now - Time.at(job["failed_at"])).round(-2))]
    }`);
  const failure = { error_class: 'TypeError', error_message: 'no good', retry_count: 0, age: 0 };
  const retrying = await read('RetrySet');
  expect(Object.keys(retrying).sort()).toEqual(['all', 'default', 'moved', 'none', 'two']);
  expect(retrying).toMatchObject({
    default: { ...failure, queue: 'default' },
    moved: { queue: 'low' },
    two: { stack: [expect.stringContaining('failures.test.ts'), expect.any(String)] },
    none: { stack: null },
  });
  expect(retrying.all.stack.length).toBeGreaterThan(2);
  expect(await read('DeadSet')).toEqual({ zero: expect.objectContaining(failure) });
});

test('retries for as long as retry_for says, whatever the count', async () => {
  const { client, ruby } = await sharedRedis();
  await ruby(`{young: 30, old: 900}.each { |name, age|
    Fail.set(retry: 1, retry_for: 600, retry_count: 5, failed_at: Time.now.to_f - age).perform_async(name.to_s)
  }`);
  await drain(client, { jobs: [failingJob().job] });
  expect(await jobsIn(client, 'retrying', 1)).toMatchObject([{ input: 'young' }]);
  expect(await jobsIn(client, 'dead', 1)).toMatchObject([{ input: 'old' }]);
});

test("stock Ruby obeys the payload's retry over the class's, and keeps a job that it doesn't know", async () => {
  const { client, redis, startSidekiq } = await sharedRedis();
  const pastClassLimit = await client.enqueue('Stubborn');
  const payload = await redis.rpop('queue:default');
  await redis.lpush('queue:default', payload.replace(/}$/, ',"retry_count":10,"failed_at":1.5}'));
  const dead = await client.enqueue('Stubborn', 1, { retry: 0 });
  const unknown = await client.enqueue('OnlyHere', 'mine');
  const sidekiq = await startSidekiq();

  expect((await jobsIn(client, 'retrying', 2)).map(({ id }) => id)).toEqual([unknown, pastClassLimit]);
  expect(await jobsIn(client, 'dead', 1)).toMatchObject([{ id: dead, error: { name: 'ArgumentError' } }]);
  sidekiq.kill('SIGKILL');
  await sidekiq.exited;

  const [revived, onlyHere] = [recordingJob({ name: 'Stubborn' }), recordingJob({ name: 'OnlyHere' })];
  await client.job(dead).retry();
  await redis.zunionstore('retry', 1, 'retry', 'WEIGHTS', 0);
  await client.work({ jobs: [revived.job, onlyHere.job] });
  await expect.poll(() => [revived.ran, onlyHere.ran]).toEqual([[1, undefined], ['mine']]);
});

test('reads the stack of a job that failed in Ruby', async () => {
  const { client, ruby, startSidekiq } = await sharedRedis();
  await ruby('Fail.set(backtrace: 2).perform_async');
  await startSidekiq();
  const [{ error }] = await jobsIn(client, 'retrying', 1);
  expect(error.stack.split('\n')).toEqual([
    expect.stringMatching(/jobs\.rb:\d+:in .*perform/),
    expect.any(String),
  ]);
});
