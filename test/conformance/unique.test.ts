import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { eventsOf, failingJob, gatedJob, recordingJob, waitingInputs } from '../support/jobs.ts';
import { forkProgram } from '../support/programs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['unique jobs'];
const KEY = { unique: 'key' };

forEachStore((conforms) => {
  conforms(
    'stores one job for a thousand enqueues from four processes at once',
    NEEDS,
    async ({ client, url }) => {
      const producers = Array.from({ length: 4 }, () => forkProgram('unique-producer', url));
      await expect.poll(() => producers.map(({ messages }) => messages[0])).toEqual(Array(4).fill('ready'));
      for (const producer of producers) producer.send('go');
      await expect.poll(() => producers.flatMap(({ messages }) => messages[1] ?? [])).toHaveLength(1000);
      const stored = await client.queue('default').peek();
      expect([...new Set(producers.flatMap(({ messages }) => messages[1]))]).toEqual(
        stored.map(({ id }) => id),
      );
      expect(stored).toHaveLength(1);
    },
  );

  conforms("scopes a key to the job's name and tenant, and not to its queue", NEEDS, async ({ client }) => {
    const ids = await client.enqueueMany('A', [
      KEY,
      { ...KEY, tenant: '' },
      { ...KEY, tenant: 't' },
      { unique: 'other' },
      { ...KEY, queue: 'mail' },
    ]);
    ids.push(await client.enqueue('B', undefined, KEY));
    expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 1, 2, 3, 0, 5]);
  });

  conforms(
    'frees the key of a running job as soon as it is cancelled',
    [...NEEDS, 'cancel'],
    async ({ client }) => {
      const { job, started } = gatedJob();
      const old = await client.enqueue(job, 'old', KEY);
      const events = eventsOf(await client.work({ jobs: [job] }));
      await expect.poll(() => started).toEqual(['old']);

      await client.job(old).cancel();
      const replacement = await client.enqueue(job, 'new', KEY);
      expect(replacement).not.toBe(old);
      await expect.poll(() => events.cancelled).toHaveLength(1);
      await expect.poll(() => started).toEqual(['old', 'new']);
      expect(await client.enqueue(job, 'third', KEY)).toBe(replacement);
    },
  );

  for (const dynamic of [false, true]) {
    const kind = dynamic ? 'dynamic' : 'plain';
    conforms(
      `holds a key in every state until the job ends, in a ${kind} queue`,
      NEEDS,
      async ({ client }) => {
        const { job, started, finish, fail } = gatedJob({ backoff: () => '1h' });
        await client.queue('default').configure({ dynamic });
        const id = await client.enqueue(job, 'holder', { ...KEY, delay: '1h' });
        const expectHeld = async (state) => {
          await expect.poll(() => client.job(id).get()).toMatchObject({ state });
          expect(await client.enqueue(job, 'duplicate', KEY)).toBe(id);
        };
        await expectHeld('scheduled');
        await client.job(id).retry();
        await expectHeld('waiting');
        await client.queue('default').configure({ dynamic: !dynamic });
        await expectHeld('waiting');
        const { completed } = eventsOf(await client.work({ jobs: [job] }));
        await expect.poll(() => started).toHaveLength(1);
        await expectHeld('running');
        fail('holder', new Error('once'));
        await expectHeld('retrying');
        await client.job(id).retry();
        await expect.poll(() => started).toHaveLength(2);
        finish('holder');
        await expect.poll(() => completed).toHaveLength(1);
        expect(await client.enqueue(job, 'next', KEY)).not.toBe(id);
      },
    );

    conforms(
      `gives up a key at the start if asked to, for good, in a ${kind} queue`,
      NEEDS,
      async ({ client }) => {
        const { job, started, fail } = gatedJob({ backoff: () => 0 });
        const options = { ...KEY, uniqueUntil: 'started' };
        await client.queue('default').configure({ dynamic });
        const first = await client.enqueue(job, 'first', options);
        expect(await client.enqueue(job, 'duplicate', options)).toBe(first);
        const worker = await client.work({ jobs: [job], concurrency: 1 });
        await expect.poll(() => started).toEqual(['first']);
        const second = await client.enqueue(job, 'second', options);
        fail('first', new Error('once'));
        await worker.stop();
        expect(await client.enqueue(job, 'duplicate', options)).toBe(second);
        expect(await waitingInputs(client)).toEqual(['second', 'first']);
      },
    );
  }

  conforms(
    "raises a waiting holder to a duplicate's higher priority, and never lowers it",
    NEEDS,
    async ({ client }) => {
      await client.queue('default').configure({ dynamic: true });
      await client.enqueue('Any', 'other', { priority: 5 });
      for (const priority of [1, 9, 2]) await client.enqueue('Any', `at ${priority}`, { ...KEY, priority });
      expect(await client.queue('default').peek()).toMatchObject([
        { input: 'at 1', priority: 9 },
        { input: 'other' },
      ]);
    },
  );

  const run = (job) => (client) => drain(client, { jobs: [job] });
  for (const [ending, [end, options]] of Object.entries({
    'completes and is kept': [run(defineJob({ name: 'Once', keep: '1h', run() {} }))],
    dies: [run(failingJob({ name: 'Once', retry: 0 }))],
    'is dropped': [run(failingJob({ name: 'Once', retry: false }))],
    expires: [run(recordingJob({ name: 'Once' }).job), { expiresIn: '1ms' }],
    'is cancelled': [(client, id) => client.job(id).cancel()],
    'is cleared': [(client) => client.queue('default').clear()],
    'is deleted': [(client) => client.deleteJobs({ state: 'scheduled' }), { delay: '1h' }],
  })) {
    conforms(`frees the key of a job that ${ending}`, NEEDS, async ({ client }) => {
      await end(client, await client.enqueue('Once', 'first', Object.assign({}, KEY, options)));
      await client.enqueueMany('Once', [
        { input: 'second', ...KEY },
        { input: 'third', ...KEY },
      ]);
      expect(await waitingInputs(client)).toEqual(['second']);
    });
  }

  conforms(
    'leaves a key with its new holder when a dead job is revived and ends',
    NEEDS,
    async ({ client }) => {
      const job = failingJob({ retry: 0 });
      const dead = await client.enqueue(job, 'dead', KEY);
      await drain(client, { jobs: [job] });
      const holder = await client.enqueue(job, 'holder', { ...KEY, delay: '1h' });
      await client.job(dead).retry();
      await drain(client, { jobs: [job] });
      expect(await client.enqueue(job, 'duplicate', KEY)).toBe(holder);
    },
  );
});
