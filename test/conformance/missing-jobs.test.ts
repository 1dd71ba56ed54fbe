// A job that vanishes from the front of its sequence, as when Ruby runs it.
import { expect } from 'vitest';
import { drain, openClientWithClock } from '../support/clients.ts';
import { numbered, recordingJob } from '../support/jobs.ts';
import { remainsIn, vanish } from '../support/remains.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  conforms(
    'passes over a job that is missing twice, five minutes apart, and no other',
    ['blocked jobs'],
    async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url);
      const { job, ran } = recordingJob();
      const stuck = Array.from({ length: 450 }, (_, n) => ({ sequence: `s${n}`, queue: 'a-idle' }));
      await client.enqueueMany(job, [...stuck, ...stuck]);
      const [first, second] = await client.enqueueMany(job, numbered('n', 3), { sequence: 's' });
      await vanish(client, first);
      expect((await client.job(second).explain()).message).toContain(`${first}, is missing`);

      const worker = await client.work({ jobs: [job] });
      for (const minutes of [0, 4.9]) {
        passMinutes(minutes);
        await worker.catchUp({ attempts: true });
        expect(ran).toEqual([]);
      }
      passMinutes(0.2);
      await expect.poll(() => ran).toEqual(['n1', 'n2']);
      expect((await client.jobs({ state: 'blocked', limit: 1000 })).jobs).toHaveLength(450);
      await client.queue('a-idle').clear();
      await expect.poll(() => remainsIn(url)).toEqual([]);
    },
  );

  conforms(
    'sees that a job is missing though the one that it was behind is back',
    ['blocked jobs'],
    async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url, {
        queues: { default: { dynamic: true } },
      });
      const { job, ran } = recordingJob();
      const dying = await client.enqueue(job, 'revived', { sequence: 's', retry: 0 });
      const missing = await client.enqueue(job, 'missing', { sequence: 's' });
      const once = await client.work({
        jobs: [job.handle(() => Promise.reject(new Error(once.quiet())))],
        concurrency: 1,
      });
      await expect.poll(() => client.job(dying).get()).toMatchObject({ state: 'dead' });
      await once.stop();
      await client.job(dying).retry();
      await client.enqueue(job, 'last', { sequence: 's' });
      await vanish(client, missing, url);
      await (await client.work({ jobs: [job] })).catchUp();
      passMinutes(5);
      await expect.poll(() => ran).toEqual(['revived', 'last']);
    },
  );

  conforms('remembers a missing job across restarts', ['blocked jobs'], async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    const { job, ran } = recordingJob();
    const [first] = await client.enqueueMany(job, numbered('n', 2), { sequence: 's' });
    await vanish(client, first);
    for (const expected of [[], [], ['n1']]) {
      const worker = await client.work({ jobs: [job] });
      await worker.catchUp({ attempts: true });
      await worker.stop();
      await drain(client, { jobs: [job] });
      expect(ran).toEqual(expected);
      passMinutes(3);
    }
  });
});
