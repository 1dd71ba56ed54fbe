// Stock Ruby can't see a sorted set, so no job may be put in one behind its back, or left there.
import { expect, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { openClient, recordingLogger } from '../support/clients.ts';
import { gatedJob, recordingJob, waitingInputs } from '../support/jobs.ts';
import { sharedRedis } from './ruby.ts';

test('refuses to mark a queue that stock Ruby reads, unless forced, and then warns', async () => {
  const { client, url, startSidekiq, expectRanInRuby } = await sharedRedis();
  const [stock] = await Promise.all([
    startSidekiq(),
    startSidekiq({ addOn: true, queues: ['default', 'served'] }),
  ]);
  const queue = client.queue('default');
  await expect(queue.configure({ dynamic: true })).rejects.toMatchObject({
    code: 'QUEUE_IN_USE',
    message: expect.stringMatching(new RegExp(`add-on \\([^,]+:${stock.child.pid}:\\w+\\)`)),
  });
  expect(await queue.settings()).toEqual({ dynamic: false });
  await client.queue('served').configure({ dynamic: true });
  await client.enqueue('Record', 1, { queue: 'served', priority: 5 });
  await expectRanInRuby([1]);

  await queue.configure({ dynamic: true }, { force: true });
  const { stdout, stderr } = await runCli(['queues', '--url', url]);
  expect((stdout + stderr).match(/\w+(?=. is read by Sidekiq without the fairturn add-on)/g)).toEqual([
    'default',
  ]);
});

test('lets a queue be marked once stock Ruby has left it', async () => {
  const { client, startSidekiq } = await sharedRedis();
  const sidekiq = await startSidekiq();
  sidekiq.kill('SIGTERM');
  await sidekiq.exited;
  await client.queue('default').configure({ dynamic: true });
  expect(await client.queue('default').settings()).toEqual({ dynamic: true });
});

test('a worker warns at start of the queues that it shares with Ruby', async () => {
  const { url, startSidekiq } = await sharedRedis();
  await startSidekiq({ queues: ['shared', 'theirs'] });
  const warningsFor = async (queues) => {
    const logger = recordingLogger();
    await (await openClient(url, { logger })).work({ jobs: [recordingJob().job], queues });
    return logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message);
  };
  expect(await warningsFor(['ours'])).toEqual([]);
  expect(await warningsFor(['ours', 'shared'])).toEqual([
    expect.stringMatching(/^Ruby Sidekiq also reads .shared.\./),
  ]);
});

test('a running worker follows a mark made and removed by hand, and stock Ruby gets every job', async () => {
  const { client, redis, ruby, startSidekiq, expectRanInRuby } = await sharedRedis();
  const { job, started, finish } = gatedJob({ name: 'Record' });
  await client.enqueue(job, 'first');
  const worker = await client.work({ jobs: [job], concurrency: 1 });
  await expect.poll(() => started).toEqual(['first']);
  await ruby(
    '{c: 1, top: 9, a: 5, b: 5}.each { |name, n| Record.set(priority: n).perform_async(name.to_s) }',
  );

  await redis.rpush('dynamic_queues', 'default');
  finish('first');
  await expect.poll(() => started).toEqual(['first', 'top']);
  await redis.lrem('dynamic_queues', 0, 'default');
  await expect.poll(() => redis.llen('queue:default')).toBe(3);

  await worker.stop({ timeout: 0 });
  await startSidekiq();
  await expectRanInRuby(['top', 'a', 'b', 'c']);
});

test('making a queue plain hands stock Ruby every job, in run order', async () => {
  const { client, redis, ruby, startSidekiq, expectRanInRuby } = await sharedRedis({ dynamic: ['default'] });
  const inputs = [...Array(700).keys()];
  await client.enqueueMany(
    'Record',
    inputs.toReversed().map((input) => ({ input, priority: -input })),
  );
  await ruby('Urgent.perform_async("inbox")');
  await client.queue('default').configure({ dynamic: false });
  expect(await waitingInputs(client)).toEqual(['inbox', ...inputs]);

  await redis.del(await redis.keys('fairturn:*'));
  expect((await redis.keys('*')).sort()).toEqual(['queue:default', 'queues']);
  await startSidekiq();
  await expectRanInRuby(['inbox', ...inputs]);
});
