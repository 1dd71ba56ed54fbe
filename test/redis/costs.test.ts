// Chores cost what is due, and no call grows with the store.
import { expect, test } from 'vitest';
import { GONE } from '../../dist/job/destination.js';
import { drain, openClient, openClientWithClock } from '../support/clients.ts';
import { commandCounts, commandsDuring } from '../support/costs.ts';
import { eventsOf, gatedJob, numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';
import { openSession, planOf } from '../support/sessions.ts';

/** Resolves after so many more heartbeats, each of which reads its signals. */
async function beats(redis, count) {
  const sofar = async () => (await commandCounts(redis)).rpop ?? 0;
  const goal = (await sofar()) + count;
  await expect.poll(sofar, { interval: 100 }).toBeGreaterThanOrEqual(goal);
}

test('eight workers move each job that falls due about once', async () => {
  const { url, redis } = await startRedis();
  const { client, passMinutes } = await openClientWithClock(url);
  passMinutes(-60);
  await client.enqueueMany('Old', numbered('old', 20_000), { queue: 'other', delay: '1m' });
  const { zrem } = await commandsDuring(redis, async () => {
    await Promise.all(
      Array.from({ length: 8 }, async () => (await openClient(url)).work({ jobs: [recordingJob().job] })),
    );
    await expect.poll(() => redis.llen('queue:other'), { timeout: 50_000 }).toBe(20_000);
  });
  expect(zrem).toBeLessThan(25_000);
});

test("an idle worker's commands don't grow with 10,000 dynamic queues, and it still mends one that is unmarked by hand", async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url, { queues: { first: { dynamic: true } } });
  await client.enqueueMany('Job', numbered('job', 2), { queue: 'first' });
  await client.work({ jobs: [recordingJob().job] });
  await redis.lrem('dynamic_queues', 0, 'first');
  await expect.poll(() => redis.llen('queue:first')).toBe(2);

  const names = numbered('queue', 10_000).map(({ input }) => input);
  await redis
    .multi()
    .rpush('dynamic_queues', names)
    .sadd('fairturn:queues', names)
    .sadd('queues', names)
    .exec();
  await beats(redis, 1);
  const { total, rpop } = await commandsDuring(redis, () => beats(redis, 3));
  expect(total / rpop).toBeLessThan(100);
});

test('a queue among thousands of marks obeys each edit of them', async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url);
  const enqueue = () =>
    client.enqueue('Job', null, { priority: 1 }).then(
      () => 'stored',
      ({ code }) => code,
    );
  await client.enqueue('Job');
  await redis.rpush(
    'dynamic_queues',
    numbered('queue', 2000).map(({ input }) => input),
  );
  for (const { edit, outcome } of [
    { edit: () => redis.llen('dynamic_queues'), outcome: 'QUEUE_NOT_DYNAMIC' },
    { edit: () => redis.rpush('dynamic_queues', 'default'), outcome: 'stored' },
    { edit: () => redis.lrem('dynamic_queues', 0, 'queue5'), outcome: 'stored' },
    { edit: () => redis.lrem('dynamic_queues', 0, 'default'), outcome: 'QUEUE_NOT_DYNAMIC' },
  ]) {
    await edit();
    expect([await enqueue(), await enqueue()]).toEqual([outcome, outcome]);
  }
});

test('a heartbeat for 5,000 running jobs of 3 kB is small, lists them all, and brings back a cancel', async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url);
  const { job, running } = gatedJob();
  const items = numbered('x'.repeat(3000), 5000);
  const ids = await client.enqueueMany(job, items);
  const worker = await client.work({ jobs: [job], concurrency: 5000 });
  const listed = async () => (await client.workers())[0].running.length;
  await expect.poll(listed, { interval: 300 }).toBe(5000);

  const { rpop } = await commandsDuring(redis, () => beats(redis, 2));
  const bytes = Number(/total_net_input_bytes:(\d+)/.exec(await redis.info('stats'))[1]);
  expect(bytes / rpop).toBeLessThan(400_000);

  await client.job(ids.at(-1)).cancel();
  await expect.poll(() => running.get(items.at(-1).input).signal.aborted).toBe(true);
  await redis.del(`${worker.id}:work`, `${worker.id}:workers`);
  await expect.poll(listed, { interval: 300 }).toBe(5000);
});

test("a claim reads only a step of a rate's old starts, and still has all its room", async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url, { queues: { default: { rate: { max: 50_000, per: '1h' } } } });
  const entry = Buffer.alloc(16);
  entry.writeDoubleBE(Date.now() - 7_200_000);
  entry.writeDoubleBE(1, 8);
  const recent = Buffer.from(entry);
  recent.writeDoubleBE(Date.now());
  const counters = Buffer.alloc(40);
  counters.writeDoubleBE(50_000, 24);
  await redis
    .multi()
    .rpush('fairturn:starts:default', [recent, ...Array(49_999).fill(entry)])
    .hset('fairturn:queue:default', 'counters', counters)
    .exec();
  const { job, started } = gatedJob();
  await client.enqueueMany(job, numbered('job', 1000));
  await client.work({ jobs: [job], concurrency: 1000 });
  await expect.poll(() => started).toHaveLength(1000);
  expect(await redis.llen('fairturn:starts:default')).toBeGreaterThan(44_000);
});

test('jobs of 40 MiB in all go through every state and listing, with no request or reply over 20 MB', async () => {
  const { url, redis } = await startRedis(
    '--client-query-buffer-limit',
    '20mb',
    '--client-output-buffer-limit',
    'normal 20mb 0 0',
  );
  const client = await openClient(url, { timeout: '60s' });
  const items = numbered('x'.repeat(2 ** 20), 40);
  const sizeOf = async (state) => (await client.jobs({ state, limit: 200 })).jobs.length;
  const gated = gatedJob({ backoff: () => '1h' });
  await client.enqueueMany(gated.job, items);

  const first = await client.work({ jobs: [gated.job], concurrency: 40 });
  const { failed, error } = eventsOf(first);
  await expect.poll(() => gated.running.size).toBe(40);
  expect(await sizeOf('running')).toBe(40);
  await client.queue('default').configure({ dynamic: true, tenantConcurrency: 1 });
  for (const { input } of items) gated.fail(input, new Error('together'));
  await expect.poll(() => failed.length).toBe(40);
  expect(await sizeOf('retrying')).toBe(40);
  expect(await client.job('f'.repeat(24)).get()).toBeUndefined();
  await first.stop();
  expect(await client.retryJobs({ state: 'retrying' })).toBe(40);
  await client.queue('default').configure({ dynamic: false });

  // A session that claims and is never heard of again, as a killed worker's.
  const session = await openSession(client, { id: 'killed', leaseMs: 1 });
  while ((await client.queue('default').stats()).waiting > 0) await session.exchange([], planOf(40));
  session.close();
  const { error: errors } = eventsOf(await client.work({ jobs: [gated.job], queues: ['none'], lease: '1s' }));
  await expect
    .poll(() => client.queue('default').stats(), { timeout: 40_000 })
    .toMatchObject({ waiting: 40 });
  expect((await waitingInputs(client)).map((input) => input.slice(2 ** 20))).toEqual(
    numbered('', 40).map(({ input }) => input),
  );
  expect(await client.queue('default').clear()).toBe(40);
  expect([...error, ...errors]).toEqual([]);
  expect(await redis.dbsize()).toBeLessThan(30);
});

test("finding dead workers' jobs reads the running jobs once, however many of the workers there are", async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url);
  const { job, started } = gatedJob();
  await client.enqueueMany(job, numbered('job', 5000));
  await client.work({ jobs: [job], concurrency: 5000, stopTimeout: 0 });
  await expect.poll(() => started.length).toBe(5000);

  const { hscan, hgetall } = await commandsDuring(redis, async () => {
    await redis.zadd('fairturn:leases', ...numbered('dead', 20).flatMap(({ input }) => [1, input]));
    await expect.poll(() => redis.zcard('fairturn:leases'), { interval: 100 }).toBe(1);
  });
  // A step reads about a thousand.
  expect(hscan).toBeLessThan(10);
  expect(hgetall).toBeUndefined();
});

test.each([1, 3])(
  'a claim takes its jobs from each of %i queues together, though they take turns',
  async (count) => {
    const { url, redis } = await startRedis();
    const queues = numbered('queue', count).map(({ input }) => input);
    const client = await openClient(url, {
      queues: Object.fromEntries(queues.map((name) => [name, { dynamic: true }])),
    });
    const { job, ran } = recordingJob();
    for (const queue of queues) await client.enqueueMany(job, numbered('job', 3000 / count), { queue });
    const { total } = await commandsDuring(redis, () =>
      drain(client, { jobs: [job], queues, concurrency: 200 }),
    );
    expect(ran).toHaveLength(3000);
    expect(total).toBeLessThan(2000);
  },
);

test('a worker reads no more among 5,000 schedules and blocked jobs than it can use', async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url);
  await Promise.all(
    numbered('s', 5000).map(({ input }) => client.schedule(input).set({ job: 'Rare', every: '1d' })),
  );
  await client.enqueueMany('Stuck', numbered('n', 5000), { sequence: 's', delay: '1d' });
  const worker = await client.work({ jobs: [recordingJob().job] });
  await worker.catchUp();
  const { total } = await commandsDuring(redis, () => worker.catchUp());
  expect(total).toBeLessThan(200);
});

test('a burst of calls sends the text of a script that Redis lacks only once', async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url);
  const set = ({ input }) => client.schedule(input).set({ job: 'Rare', every: '1d' });
  await set({ input: 'first' });
  await redis.script('FLUSH');
  const sent = await commandsDuring(redis, () => Promise.all(numbered('s', 200).map(set)));
  // Each read asks with a one-line script whether this is the primary. One script reads a schedule, and one writes it.
  expect(sent.eval).toBe(200 + 2);
});

test("jobs with no tenant pass a tenant's cap with no command each, and leave the others ready", async () => {
  const { url, redis } = await startRedis();
  const client = await openClient(url, { queues: { default: { dynamic: true, tenantConcurrency: 1 } } });
  await client.enqueueMany('Job', numbered('first', 3), { tenant: 'a', priority: 2 });
  await client.enqueueMany('Job', numbered('free', 600), { priority: 1 });
  const [last] = await client.enqueueMany('Job', numbered('last', 3), { tenant: 'b' });
  const session = await openSession(client);
  const exchange = async (leases, slots) => {
    const settlements = leases.map((lease) => ({ lease, destination: GONE }));
    return (await session.exchange(settlements, planOf(slots))).offers.get('default').leases;
  };
  const [capped, ...free] = await exchange([], 301);

  let next;
  const { total } = await commandsDuring(redis, async () => (next = await exchange(free, 300)));
  expect(total).toBeLessThan(50);
  const ready = await redis.zrange('fairturn:ready:default', 0, -1);
  expect(ready).toEqual([expect.stringContaining(last)]);

  // One that has a tenant still frees its place when it ends among them.
  const leases = await exchange([...next, capped], 300);
  expect(leases.map(({ payload }) => JSON.parse(payload).args[0])).toEqual(['first1', 'last0']);
});
