import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from '../support/clients.ts';
import { failingJob, gatedJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['results'];
const echo = (options) => defineJob({ name: 'Echo', keep: '1h', ...options, run: (input) => input });

forEachStore((conforms) => {
  conforms(
    'gives a kept result to whoever waits for it, through a retry',
    NEEDS,
    async ({ client, open }) => {
      const job = defineJob({
        name: 'Flaky',
        keep: '1h',
        backoff: () => '50ms',
        run: (_, { attempt }) => (attempt === 1 ? Promise.reject(new Error('once')) : { rows: [1, 2] }),
      });
      const handle = (await open()).job(await client.enqueue(job));
      const result = handle.result();
      await client.work({ jobs: [job] });
      expect(await result).toEqual({ rows: [1, 2] });
      expect(await handle.get()).toMatchObject({ state: 'completed', attempt: 2, result: { rows: [1, 2] } });
    },
  );

  conforms('keeps results that are empty or falsy apart', NEEDS, async ({ client }) => {
    const inputs = [undefined, null, false, 0, ''];
    const ids = await client.enqueueMany(
      'Echo',
      inputs.map((input) => ({ input })),
    );
    await drain(client, { jobs: [echo()] });
    expect(await Promise.all(ids.map((id) => client.job(id).result({ timeout: 0 })))).toStrictEqual(inputs);
  });

  conforms('rejects, with the cause, where there will be no result', NEEDS, async ({ client }) => {
    const [kept, unkept, failing] = [
      echo(),
      echo({ name: 'Unkept', keep: undefined }),
      failingJob({ keep: '1h', retry: 0 }),
    ];
    const ids = {
      JOB_EXPIRED: await client.enqueue(kept, 1, { expiresIn: '1ms' }),
      JOB_CANCELLED: await client.enqueue(kept),
      JOB_DEAD: await client.enqueue(failing),
      JOB_NOT_FOUND: await client.enqueue(unkept),
      RESULT_TIMEOUT: await client.enqueue(kept, 1, { delay: '1h' }),
    };
    await client.job(ids.JOB_CANCELLED).cancel();
    await expect(client.job(ids.JOB_DEAD).result({ timeout: '5ms' })).rejects.toMatchObject({
      code: 'RESULT_TIMEOUT',
    });
    await drain(client, { jobs: [kept, unkept, failing] });
    for (const [code, id] of Object.entries(ids))
      await expect(client.job(id).result({ timeout: '20ms' })).rejects.toMatchObject({ code });
  });

  conforms('ends a wait when the client closes', NEEDS, async ({ client }) => {
    const outcome = client
      .job(await client.enqueue(echo()))
      .result()
      .catch((error) => error);
    await client.close();
    expect(await outcome).toMatchObject({ code: 'CLIENT_CLOSED' });
  });

  conforms('forgets a job once its keep is over', NEEDS, async ({ client }) => {
    const jobs = [echo({ name: 'Brief', keep: '50ms' }), echo()];
    const [brief, lasting] = await Promise.all(jobs.map((job) => client.enqueue(job)));
    await drain(client, { jobs });
    await expect.poll(() => client.job(brief).get()).toBeUndefined();
    expect(await client.jobs({ state: 'completed' })).toMatchObject({ jobs: [{ id: lasting }] });
  });

  for (const [what, [result, said]] of Object.entries({
    'too large': ['x'.repeat(2000), 'over the limit of 1,000 bytes'],
    'not JSON': [{ at: new Date() }, 'result.at'],
  })) {
    conforms(
      `fails clearly for a result that is ${what}, and does not run the job again`,
      NEEDS,
      async ({ open }) => {
        const client = await open({ maxJobBytes: 1000 });
        const job = defineJob({ name: 'Big', keep: '1h', backoff: () => 0, run: () => result });
        const handle = client.job(await client.enqueue(job));
        await drain(client, { jobs: [job] });
        await expect(handle.result()).rejects.toThrow(said);
        expect(await handle.get()).toMatchObject({ state: 'dead', attempt: 1 });
      },
    );
  }

  conforms(
    "shows a running job's latest progress, and starts each attempt with none",
    ['progress'],
    async ({ client }) => {
      const { job, started, running, fail } = gatedJob({ backoff: () => 0 });
      const handle = client.job(await client.enqueue(job, 'long'));
      await client.work({ jobs: [job] });
      await expect.poll(() => started).toHaveLength(1);
      const { progress } = running.get('long');
      await Promise.all(Array.from({ length: 100 }, (_, done) => progress({ done })));
      expect(await handle.get()).toMatchObject({ state: 'running', attempt: 1, progress: { done: 99 } });

      fail('long', new Error('once'));
      await expect.poll(() => started).toHaveLength(2);
      await progress('from the attempt that is over');
      expect(await handle.get()).not.toHaveProperty('progress');
    },
  );
});
