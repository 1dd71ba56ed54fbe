// The first release and this one on the same store, as during a rolling deploy.
import * as current from 'fairturn';
import { describe, expect, onTestFinished, test } from 'vitest';
import { LossyProxy } from '../chaos/proxy.mjs';
import { runChaos } from '../chaos/chaos.mjs';
import { drain } from '../support/clients.ts';
import { eventsOf, gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { scratchFolder } from '../support/scratch.ts';
import { redis, sqlite } from '../support/stores.ts';
import { LIBRARIES, open, RELEASED } from './versions.ts';

const CAPPED = { dynamic: true, tenantConcurrency: 2 };

describe.each([sqlite, redis])('$name', (store) => {
  describe.each([
    ['released', 'current'],
    ['current', 'released'],
  ])('with a %s producer and a %s worker', (producing, working) => {
    async function start(settings) {
      const url = await store.create();
      const [producer, consumer] = [await open(producing, url), await open(working, url)];
      await producer.queue('default').configure(settings);
      return { producer, consumer };
    }

    test.for([
      ['a plain queue', {}],
      ['a dynamic queue', { dynamic: true }],
      ['a capped queue', CAPPED],
      ['a capped queue that ages', { ...CAPPED, agingPerMinute: 0.001 }],
    ])('%s runs every job once, in the order that it shows', async ([, settings]) => {
      const { producer, consumer } = await start(settings);
      const priority = settings.dynamic ? 5 : 0;
      await producer.enqueueMany('Record', [
        ...numbered('a', 30, { tenant: 'a' }),
        ...numbered('none', 10),
        ...numbered('b', 10, { tenant: 'b' }),
        ...numbered('urgent', 3, { tenant: 'b', priority }),
      ]);
      const shown = (await producer.queue('default').peek()).map(({ input }) => input);
      const { job, ran } = recordingJob();
      await drain(consumer, { jobs: [job] });
      expect(ran).toHaveLength(53);
      expect(ran).toEqual(shown);
    });

    test.for([{}, CAPPED])(
      'a job is found in every state that the other puts it in (%o)',
      async (settings) => {
        const { producer, consumer } = await start(settings);
        const { job, running, finish, fail } = gatedJob({ keep: '1h', backoff: () => '1h', retry: 1 });
        const id = await producer.enqueue(job, 'x', { delay: '1h', unique: 'key', tenant: 'a' });
        const expectState = async (state, isLive = true) => {
          for (const client of [producer, consumer]) {
            await expect.poll(async () => (await client.job(id).get())?.state).toBe(state);
            if (isLive) expect(await client.enqueue(job, 'twin', { unique: 'key', tenant: 'a' })).toBe(id);
          }
        };
        const run = async (end) => {
          expect(await producer.job(id).retry()).toBe(true);
          await expect.poll(() => running.has('x')).toBe(true);
          await expectState('running');
          end();
        };
        await expectState('scheduled');
        await consumer.work({ jobs: [job] });
        await run(() => fail('x', new Error('once')));
        await expectState('retrying');
        await run(() => fail('x', new Error('twice')));
        await expectState('dead', false);
        await run(() => finish('x', 42));
        expect(await producer.job(id).result()).toBe(42);
      },
    );

    test('each lists the jobs that both have kept, and learns of their results', async () => {
      const { producer, consumer } = await start({});
      const { job } = recordingJob({ keep: '1h' });
      const ids = [];
      for (const client of [producer, consumer, producer]) {
        const some = await producer.enqueueMany(job, numbered('j', 150));
        const results = Promise.all(some.map((id) => producer.job(id).result()));
        await drain(client, { jobs: [job], concurrency: 10 });
        await results;
        ids.push(...some);
      }
      for (const client of [producer, consumer]) {
        const listed = [];
        for (let page = { cursor: undefined }; listed.length === 0 || page.cursor; listed.push(...page.jobs))
          page = await client.jobs({ state: 'completed', limit: 70, cursor: page.cursor });
        expect(listed.map(({ id }) => id).sort()).toEqual(ids.sort());
      }
    });

    test('each sees the other at work, and cancels its jobs', async () => {
      const { producer, consumer } = await start({});
      const { job, running } = gatedJob();
      const id = await producer.enqueue(job, 'x');
      await consumer.work({ jobs: [job], stopTimeout: 0 });
      await expect.poll(() => producer.workers()).toMatchObject([{ running: [{ id, name: 'Gated' }] }]);
      expect(await producer.job(id).cancel()).toBe(true);
      await expect.poll(() => running.get('x').signal.aborted).toBe(true);
    });
  });

  test("workers of both hold a tenant's cap and a rate together, while both enqueue, re-score and change settings", async () => {
    const url = await store.create();
    const clients = [await open('released', url), await open('current', url)];
    const [ran, running, ranOn] = [[], [], new Set()];
    let most = 0;
    await clients[0].queue('default').configure({ ...CAPPED, rate: { max: 300, per: '200ms' } });
    for (const client of clients) {
      const job = current.defineJob({
        name: 'Counted',
        async run(input, { tenant }) {
          running.push(tenant);
          if (tenant) most = Math.max(most, running.filter((other) => other === tenant).length);
          await new Promise((resolve) => setTimeout(resolve, ran.length % 3));
          running.splice(running.indexOf(tenant), 1);
          ran.push(input);
          ranOn.add(client);
        },
      });
      await client.work({ jobs: [job], concurrency: 4 });
    }
    for (let round = 0; round < 60; round++) {
      const [client, other] = round % 2 === 0 ? clients : clients.toReversed();
      const tenant = ['a', 'b', undefined, 'a', `new${round}`][round % 5];
      const ids = await client.enqueueMany(
        'Counted',
        numbered(`${round}:`, 30, { tenant, priority: round % 3 }),
      );
      await other.job(ids[20]).setPriority(7);
      if (round % 13 === 0) await other.queue('default').configure({ agingPerMinute: round % 2 });
    }
    await expect.poll(() => ran.length).toBe(1800);
    expect({ distinct: new Set(ran).size, most, workers: ranOn.size }).toEqual({
      distinct: 1800,
      most: 2,
      workers: 2,
    });
    await expect.poll(() => clients[1].queue('default').stats()).toMatchObject({ waiting: 0, running: 0 });
  });

  test('a released worker carries on when this release first opens its store', async () => {
    const url = await store.create();
    const released = await open('released', url);
    await released.queue('default').configure(CAPPED);
    const { job, started, running, finish } = gatedJob();
    await released.enqueueMany(job, numbered('a', 5, { tenant: 'a' }));
    const { error } = eventsOf(await released.work({ jobs: [job] }));
    await expect.poll(() => started).toEqual(['a0', 'a1']);

    const client = await open('current', url);
    await client.enqueueMany(job, numbered('b', 5, { tenant: 'b' }));
    await client.work({ jobs: [job] });
    await expect.poll(() => started.toSorted()).toEqual(['a0', 'a1', 'b0', 'b1']);
    await expect
      .poll(() => {
        for (const input of running.keys()) finish(input);
        return released.queue('default').stats();
      })
      .toMatchObject({ waiting: 0, running: 0 });
    expect({ started: started.length, error }).toEqual({ started: 10, error: [] });
  });

  test('workers of both enqueue each tick of a schedule once', async () => {
    const url = await store.create();
    const ticks = [];
    const job = current.defineJob({ name: 'Tick', run: (_, { meta }) => void ticks.push(meta.scheduledFor) });
    for (const version of Object.keys(LIBRARIES))
      await (await open(version, url)).work({ jobs: [job], schedules: [{ job, every: '100ms' }] });
    await expect.poll(() => ticks.length).toBeGreaterThan(15);
    expect(new Set(ticks).size).toBe(ticks.length);
  });
});

test('a released worker on Redis keeps a cap from the moment that it is set', async () => {
  const url = await redis.create();
  const released = await open('released', url);
  await released.queue('default').configure({ dynamic: true, concurrency: 1 });
  const { job, started } = gatedJob();
  await released.enqueueMany(job, numbered('a', 2, { tenant: 'a' }));
  await released.enqueue(job, 'b', { tenant: 'b', priority: -1 });
  await released.work({ jobs: [job], stopTimeout: 0 });
  await expect.poll(() => started).toEqual(['a0']);

  // The lost reply lets the worker claim before the client's next call.
  const proxy = await LossyProxy.start(Number(new URL(url).port));
  onTestFinished(() => proxy.close());
  void proxy.loseReply(/tenantConcurrency/);
  const client = await open('current', url.replace(new URL(url).port, proxy.port));
  await client.queue('default').configure({ concurrency: null, tenantConcurrency: 1 });
  await expect.poll(() => started).toContain('b');
  expect(started).toEqual(['a0', 'b']);
});

test.for(['sqlite', 'redis'])(
  'a chaos run on %s, with half of the processes released, loses nothing',
  { timeout: 600_000 },
  async (store) => {
    const options = { store, jobs: 10_000, faults: 30, seed: 1, otherLibrary: RELEASED };
    const { failures, jobs } = await runChaos({ ...options, folder: scratchFolder() });
    expect(failures).toEqual([]);
    expect(jobs.accepted).toBe(10_000);
  },
);
