import { Redis } from 'ioredis';
import { describe } from 'vitest';
import { DURABLE } from '../chaos/redis.mjs';
import { gatedJob, recordingJob } from '../support/jobs.ts';
import { itemsOf, logged, PROMPTLY_MS, range, test, timed, until } from './rig.ts';

describe.concurrent('Redis', () => {
  test('killed in mid-run: every job runs once, promptly after its return', async ({ rig, expect }) => {
    const server = await rig.redis(...DURABLE);
    const client = await rig.client(server.url);
    const { job, started, running, finish } = gatedJob();
    await client.enqueueMany(job, itemsOf(range(10)));
    const worker = await rig.worker(client, { jobs: [job], concurrency: 5 });
    await until(() => started.length === 5);
    await server.kill();
    for (const input of running.keys()) finish(input);
    await until(() => worker.heard.error.length > 0);
    expect(worker.status().storeReachable).toBe(false);

    await server.restart();
    expect((await timed(until(() => started.length >= 10))).ms).toBeLessThan(PROMPTLY_MS);
    for (const input of running.keys()) finish(input);
    await until(() => worker.heard.completed.length === 10 && worker.status().storeReachable);
    expect(started).toEqual(range(10));
    expect(worker.heard.error).toMatchObject([{ code: 'STORE_UNAVAILABLE' }]);
  });

  test("restarted empty: wake-ups are back promptly, for Ruby's pushes too", async ({ rig, expect }) => {
    const server = await rig.redis();
    const { job, ran } = recordingJob();
    await rig.worker(await rig.client(server.url), { jobs: [job] });
    const isAsleep = async () =>
      (await server.call('pubsub', 'numsub', 'fairturn:wake'))[1] === 1 &&
      (await server.call('sismember', 'fairturn:sleepers', 'default')) === 1 &&
      (await server.call('info', 'stats')).includes('tracking_total_keys:1');
    await until(isAsleep);
    await server.restart();
    expect((await timed(until(isAsleep))).ms).toBeLessThan(PROMPTLY_MS);
    await server.call('lpush', 'queue:default', '{"class":"Record","args":["pushed"]}');
    await until(() => ran.length === 1);
  });

  test('restarted from an older snapshot: a job that it still shows as running is not stranded', async ({
    rig,
    expect,
  }) => {
    const server = await rig.redis();
    const client = await rig.client(server.url);
    const { job, started, finish } = gatedJob();
    await client.enqueue(job, 'rewound');
    const worker = await rig.worker(client, { jobs: [job], concurrency: 1 });
    await until(() => started.length === 1);
    await server.call('save');
    finish('rewound');
    await until(() => worker.heard.completed.length === 1);
    await server.restart();
    await until(() => started.length === 2);
    expect(started).toEqual(['rewound', 'rewound']);
  });

  test('still loading its data: calls wait, and go on when it is done', async ({
    rig,
    expect,
    onTestFinished,
  }) => {
    const slowly = ['--key-load-delay', '100000', '--loading-process-events-interval-bytes', '1024'];
    const server = await rig.redis(...slowly, '--rdbcompression', 'no');
    await server.call('mset', ...range(200).flatMap((index) => [`key${index}`, 'x'.repeat(1024)]));
    await server.call('save');
    await server.kill();
    const enqueued = (await rig.client(server.url, { timeout: '30s' })).enqueue('Any');
    const restarted = server.restart();
    // Loading would take 20 s, and is hurried once it has turned the enqueue away.
    const redis = new Redis(server.url, { protocol: 2, enableReadyCheck: false }).on('error', () => {});
    onTestFinished(() => redis.disconnect());
    await until(async () => (await redis.info('errorstats')).includes('LOADING'));
    await redis.config('SET', 'key-load-delay', 0);
    await restarted;
    expect((await timed(enqueued)).ms).toBeLessThan(PROMPTLY_MS);
    expect(await server.call('llen', 'queue:default')).toBe(1);
  });

  test('SCRIPT FLUSH goes unnoticed', async ({ rig, expect }) => {
    const server = await rig.redis();
    const client = await rig.client(server.url);
    const { job, ran } = recordingJob();
    const worker = await rig.worker(client, { jobs: [job] });
    for (const round of range(10)) {
      await client.enqueueMany(job, itemsOf(range(50).map((index) => round * 50 + index)));
      await server.call('script', 'flush');
    }
    await until(() => worker.heard.completed.length === 500);
    expect(ran.toSorted((a, b) => a - b)).toEqual(range(500));
    expect(worker.heard.error).toEqual([]);
  });

  test('an eviction policy is warned of once, and noeviction is not', async ({ rig, expect }) => {
    const server = await rig.redis();
    const client = await rig.client(server.url);
    const { job, ran } = recordingJob();
    await rig.worker(client, { jobs: [job] });
    expect(logged(client, /maxmemory-policy/)).toEqual([]);
    await server.call('config', 'set', 'maxmemory-policy', 'allkeys-lru');
    for (const round of range(2)) {
      await server.call('client', 'kill', 'type', 'normal');
      await client.enqueue(job, round);
      await until(() => ran.length > round);
    }
    expect(logged(client, /allkeys-lru.*noeviction/)).toMatchObject([{ level: 'warn' }]);
  });
});
