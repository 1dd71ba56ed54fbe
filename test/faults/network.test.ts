// Every lease here is the default 30 s, and is renewed, so a job that waited for one to lapse would never run.
import { Redis } from 'ioredis';
import { describe } from 'vitest';
import { sql } from '../chaos/postgres.mjs';
import { CALLS } from '../chaos/proxy.mjs';
import { OUTAGE_ENDED } from '../chaos/settings.mjs';
import { gatedJob, recordingJob } from '../support/jobs.ts';
import { schemaIn } from '../support/postgres.ts';
import { itemsOf, logged, range, SERVERS, test, timed, until } from './rig.ts';

const isDrained = async (client) => {
  const { waiting, running } = await client.queue('default').stats();
  return waiting + running === 0;
};

describe.concurrent.each(SERVERS)('on %s, a lost reply', (kind) => {
  test('to an enqueue stores the job once, even if it has run and gone by then', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const { job, ran } = recordingJob();
    await rig.worker(direct, { jobs: [job] });
    const losses = range(3).map(() => proxy.loseReply(CALLS.enqueue));
    await client.enqueue(job, 'once');
    await Promise.all(losses);
    await until(() => isDrained(direct));
    expect(ran).toEqual(['once']);
  });

  test('to an enqueueMany stores each job once, in order', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const lost = proxy.loseReply(CALLS.enqueue);
    const ids = await client.enqueueMany('Any', itemsOf(range(50)));
    await lost;
    expect((await direct.queue('default').peek({ limit: 200 })).map(({ id }) => id)).toEqual(ids);
  });

  test('to a claim leaves its jobs in their order, with no attempt used', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const { job, ran } = recordingJob();
    await direct.enqueueMany(job, itemsOf(range(6)));
    const lost = proxy.loseReply(CALLS.claim);
    const worker = await rig.worker(client, { jobs: [job], concurrency: 3, untilEmpty: true });
    expect(await lost).toContain('Record');
    await worker.stopped;
    expect(ran).toEqual(range(6));
    expect(worker.heard.completed.map((event) => event.job.attempt)).toEqual(range(6).fill(1));
  });

  test('to a settlement neither repeats the job nor strands the next', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const { job, started, finish, fail } = gatedJob({ backoff: () => '1h' });
    const [, failing] = await direct.enqueueMany(job, itemsOf(['a', 'b', 'c']));
    const worker = await rig.worker(client, { jobs: [job], concurrency: 1 });
    for (const [index, end] of [() => finish('a'), () => fail('b', new Error('no'))].entries()) {
      await until(() => started.length === index + 1);
      const lost = proxy.loseReply(CALLS.settle);
      end();
      await lost;
    }
    await until(() => started.length === 3);
    expect(started).toEqual(['a', 'b', 'c']);
    expect([worker.heard.completed.length, worker.heard.failed.length]).toEqual([1, 1]);
    expect((await direct.jobs({ state: 'retrying' })).jobs).toMatchObject([{ id: failing, attempt: 1 }]);
    expect(logged(client, /lease/)).toEqual([]);
  });

  test('to a wider tenantRate still frees the tenants that were held back', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const { job, ran } = recordingJob();
    await direct.queue('default').configure({ dynamic: true, tenantRate: { max: 1, per: '1h' } });
    await direct.enqueueMany(job, itemsOf(['a', 'b']), { tenant: 'acme' });
    await rig.worker(direct, { jobs: [job] });
    await until(() => ran.length === 1);
    await Promise.all([
      proxy.loseReply(CALLS.configure),
      client.queue('default').configure({ tenantRate: { max: 2, per: '1h' } }),
    ]);
    await expect.poll(() => ran).toEqual(['a', 'b']);
  });

  test('under a backlog runs each job once', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const { job, ran } = recordingJob();
    await direct.enqueueMany(job, itemsOf(range(3000)));
    const worker = await rig.worker(client, { jobs: [job], concurrency: 16, untilEmpty: true });
    const losses = [];
    worker.on('completed', ({ job: { input } }) => {
      if (input % 200 === 100) losses.push(proxy.loseReply(CALLS.settle));
    });
    await worker.stopped;
    expect(ran.toSorted((a, b) => a - b)).toEqual(range(3000));
    expect(worker.heard.completed).toHaveLength(3000);
    const offersLost = (await Promise.all(losses)).map((replies) => replies.match(/"firstRecord"/g)?.length);
    // There, two exchanges were in flight.
    if (kind === 'Redis') expect(offersLost).toContain(2);
    else expect(offersLost.length).toBeGreaterThan(5);
  });
});

describe.concurrent.each(SERVERS)('on %s, a request that arrives after its sender gave it up', (kind) => {
  test('claims nothing', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    const { job, started } = gatedJob();
    await (await rig.worker(direct, { jobs: [job], untilEmpty: true })).stopped;
    await direct.enqueueMany(job, itemsOf(['a', 'b']));
    const held = proxy.holdRequest(CALLS.claim);
    await rig.worker(client, { jobs: [job], concurrency: 1 });
    const deliver = await held;
    await until(() => started.length === 1);
    expect(await deliver()).not.toMatch(/NOSCRIPT|ERROR/);
    expect(await direct.queue('default').stats()).toMatchObject({ waiting: 1, running: 1 });
  });

  test('stores nothing twice', async ({ rig, expect }) => {
    const { proxy, direct, client } = await rig.behindProxy(kind);
    await client.enqueue('Any', 'first');
    const held = proxy.holdRequest(CALLS.enqueue);
    await client.enqueue('Any', 'second');
    expect(await (await held)()).toMatch(kind === 'Redis' ? /^\*0/ : /\[null\]/);
    expect(await direct.queue('default').stats()).toMatchObject({ waiting: 2 });
  });

  test('does not pause a queue or a tenant that has been resumed since', async ({ rig, expect }) => {
    const { proxy, client } = await rig.behindProxy(kind, { queues: { default: { dynamic: true } } });
    const queue = client.queue('default');
    for (const handle of [queue, queue.tenant('acme')]) {
      const [deliver] = await Promise.all([proxy.holdRequest(CALLS.pause), handle.pause()]);
      await handle.resume();
      expect(await deliver()).not.toMatch(/NOSCRIPT|ERROR/);
      expect.soft(await handle.stats()).toMatchObject({ paused: false });
    }
  });
});

/** Names the connection on which a worker hears of new jobs. */
const SUBSCRIBERS = {
  async Redis(url) {
    const redis = new Redis(url);
    return (await redis.client('LIST', 'TYPE', 'pubsub').finally(() => redis.disconnect())).match(
      /^id=\d+/,
    )?.[0];
  },
  async Postgres(url) {
    const pinging = `SELECT max(backend_start)::text AS since FROM pg_stat_activity WHERE query LIKE '%"${schemaIn(url)}".bell'`;
    return (await sql(url, pinging))[0].since ?? undefined;
  },
};

test.concurrent.for(SERVERS)(
  'on %s, a black hole is replaced within 15 s by default, and reported once',
  async (kind, { rig, expect }) => {
    // Behind a pooler nothing listens.
    const { url, proxy, client } = await rig.behindProxy(kind, {}, 'direct');
    const { job, ran } = recordingJob();
    const worker = await rig.worker(client, { jobs: [job] });
    const subscriber = () => SUBSCRIBERS[kind](url);
    const before = await until(subscriber);

    proxy.blackHole();
    const recovery = async () => {
      await client.enqueueMany(job, itemsOf(range(10)));
      await until(() => worker.heard.completed.length === 10);
      await until(async () => ![before, undefined].includes(await subscriber()));
    };
    const { value, ms } = await timed(recovery());
    expect(value).toBeUndefined();
    expect(ms).toBeLessThan(15_000);
    expect(ran).toEqual(range(10));
    await until(() => logged(client, OUTAGE_ENDED).length === 1);
    expect(worker.heard.error).toMatchObject([{ code: 'STORE_UNAVAILABLE' }]);
  },
);
