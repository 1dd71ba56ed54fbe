// A job runs on its own.
import { AsyncLocalStorage } from 'node:async_hooks';
import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { blockFor } from '../support/blocking.ts';
import { drain } from '../support/clients.ts';
import { eventsOf, gatedJob, numbered } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  conforms('shows no job, listener or strategy the async context of a request', [], async ({ client }) => {
    const storage = new AsyncLocalStorage();
    const seen = { job: [], listener: [], strategy: new Set() };
    const job = defineJob({ name: 'Look', run: () => void seen.job.push(storage.getStore()) });
    const strategy = () => ({ next: () => seen.strategy.add(storage.getStore()) && ['default'] });
    const worker = await storage.run('start-up', () => client.work({ jobs: [job], strategy }));
    worker.on('completed', () => seen.listener.push(storage.getStore()));
    for (let round = 1; round <= 2; round++) {
      await Promise.all(
        ['first', 'second'].map((request) => storage.run(request, () => client.enqueue(job))),
      );
      await expect.poll(() => seen.listener).toHaveLength(2 * round);
    }
    expect(seen).toEqual({
      job: Array(4).fill('start-up'),
      listener: Array(4).fill('start-up'),
      strategy: new Set(['start-up']),
    });
  });

  for (const concurrency of [1, 5]) {
    conforms(
      `keeps a context that a job enters to that job, with ${concurrency} slots`,
      [],
      async ({ client }) => {
        const storage = new AsyncLocalStorage();
        const seen = [];
        const job = defineJob({
          name: 'Enter',
          async run(input) {
            const before = storage.getStore();
            storage.enterWith(input);
            await Promise.resolve();
            seen.push([before, storage.getStore() === input]);
          },
        });
        await client.enqueueMany(job, numbered('job', 10));
        await drain(client, { jobs: [job], concurrency });
        expect(seen).toEqual(Array(10).fill([undefined, true]));
      },
    );
  }

  conforms(
    'completes a job that blocks past its timeout and then returns, and fails one that goes on to wait',
    [],
    async ({ client }) => {
      const job = defineJob({
        name: 'Busy',
        timeout: '20ms',
        async run(waits, { signal }) {
          blockFor(100);
          if (waits) await new Promise((resolve) => signal.addEventListener('abort', resolve));
        },
      });
      await client.enqueueMany(job, [{ input: false }, { input: true }]);
      const events = eventsOf(await client.work({ jobs: [job], concurrency: 1 }));
      await expect
        .poll(() => events)
        .toMatchObject({
          completed: [{ job: { input: false } }],
          failed: [{ job: { input: true }, error: { code: 'JOB_TIMEOUT' } }],
        });
    },
  );

  conforms(
    'rejects a call that close overtakes with CLIENT_CLOSED',
    ['lookup by id', 'listings'],
    async ({ client, open }) => {
      const { job } = gatedJob({ keep: '1h' });
      const [id] = await client.enqueueMany(job, numbered('job', 3000));
      const other = await open();
      const calls = [
        other.queue('default').peek({ limit: 3000 }),
        other.jobs({ state: 'waiting', limit: 3000 }),
        other.job(id).result(),
      ];
      const codes = Promise.all(calls.map((call) => call.catch(({ code }) => code)));
      await other.close();
      expect(await codes).toEqual(Array(3).fill('CLIENT_CLOSED'));
    },
  );
});
