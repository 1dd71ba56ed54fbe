import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { openClientWithClock } from '../support/clients.ts';
import { gatedJob, numbered, waitingInputs } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['dynamic queues'];

function openAging(url, settings) {
  return openClientWithClock(url, { queues: { default: { dynamic: true, ...settings } } });
}

/** L, at priority 1, behind a flow of one-minute jobs at 10. Gives the minute at which it started, if it did. */
async function raceTheFlow({ client, passMinutes }, minutes) {
  const ran = [];
  const job = defineJob({
    name: 'Flow',
    async run(input, job) {
      if (ran.push(input) === minutes) void worker.stop();
      passMinutes(1);
      await job.enqueue('Flow', 'fresh', { priority: 10 });
    },
  });
  const [id] = await client.enqueueMany(job, [
    { input: 'L', priority: 1 },
    { input: 'fresh', priority: 10 },
  ]);
  const worker = await client.work({ jobs: [job], concurrency: 1, lease: '1h' });
  await worker.stopped;
  return { id, minute: ran.indexOf('L') };
}

forEachStore((conforms) => {
  conforms('lets a low priority starve by default, and says for how long', NEEDS, async ({ url }) => {
    const setting = await openAging(url);
    const { id, minute } = await raceTheFlow(setting, 30);
    expect(minute).toBe(-1);
    const { ahead, message } = await setting.client.job(id).explain();
    expect([ahead, message]).toEqual([1, expect.stringMatching(/1 job is ahead.*waited 30 min/)]);
  });

  conforms('starts it after about nine minutes at one point a minute', NEEDS, async ({ url }) => {
    const { minute } = await raceTheFlow(await openAging(url, { agingPerMinute: 1 }), 15);
    expect([9, 10]).toContain(minute);
  });

  conforms(
    'keeps the age through setPriority and a hand-back, and reads the priority as given',
    NEEDS,
    async ({ url }) => {
      const { client, passMinutes } = await openAging(url, { agingPerMinute: 1 });
      const { job, started } = gatedJob();
      const id = await client.enqueue(job, 'old', { priority: 1 });
      passMinutes(10);
      await client.enqueue(job, 'new', { priority: 8 });
      await client.job(id).setPriority(0.1);
      const worker = await client.work({ jobs: [job], concurrency: 1 });
      await expect.poll(() => started).toEqual(['old']);
      await worker.stop({ timeout: 0 });
      expect(await client.queue('default').peek()).toMatchObject([
        { input: 'old', priority: 0.1 },
        { priority: 8 },
      ]);
    },
  );

  conforms('re-ranks a long queue when its aging changes', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openAging(url);
    const [old, young] = [numbered('old', 600), numbered('young', 600, { priority: 5 })];
    await client.enqueueMany('Any', old);
    passMinutes(10);
    await client.enqueueMany('Any', young);
    for (const [agingPerMinute, order] of [
      [1, [old, young]],
      [0.1, [young, old]],
      [2, [old, young]],
      [null, [young, old]],
    ]) {
      await client.queue('default').configure({ agingPerMinute });
      expect(await waitingInputs(client)).toEqual(order.flat().map(({ input }) => input));
    }
  });
});
