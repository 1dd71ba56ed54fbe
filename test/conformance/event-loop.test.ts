import { setImmediate } from 'node:timers';
import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { forEachStore } from '../support/stores.ts';

const MOST_CALLS = 20_000;

forEachStore((conforms) => {
  conforms(
    'times out a handler that does nothing but call the store',
    ['progress', 'lookup by id'],
    async ({ client }) => {
      let calls = 0;
      const run = async (_, job) => {
        while (!job.signal.aborted && ++calls < MOST_CALLS) await job.progress(calls);
      };
      const job = defineJob({ name: 'Busy', timeout: '1ms', retry: 0, run });
      const id = await client.enqueue(job);
      await drain(client, { jobs: [job] });
      expect((await client.job(id).get())?.error.name).toBe('TimeoutError');
    },
  );

  conforms("lets the event loop turn during a caller's loop of enqueues", [], async ({ client }) => {
    const loop = { turned: false };
    setImmediate(() => (loop.turned = true));
    for (let calls = 0; !loop.turned && calls < MOST_CALLS; calls++) await client.enqueue('A');
    expect(loop.turned).toBe(true);
  });
});
