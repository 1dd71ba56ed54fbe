import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain, openClientWithClock } from '../support/clients.ts';
import { eventsOf, failingJob, gatedJob, recordingJob } from '../support/jobs.ts';
import { expectRefusal } from '../support/refusals.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['lookup by id'];
const inHours = (hours) => new Date(Date.now() + hours * 3_600_000);

forEachStore((conforms) => {
  for (const how of ['fails', 'snoozes']) {
    conforms(`keeps the expiry of a job that ${how} and is brought forward`, NEEDS, async ({ client }) => {
      let runs = 0;
      const run = (_, job) =>
        ++runs > 1 ? 'done' : how === 'snoozes' ? job.snooze('1h') : Promise.reject(new Error('once'));
      const job = defineJob({ name: 'Slow', backoff: () => '1h', run });
      const handle = client.job(await client.enqueue(job, null, { expiresIn: '10m' }));
      await drain(client, { jobs: [job] });
      for (const delay of ['30m', 0]) await handle.reschedule({ delay });
      await drain(client, { jobs: [job] });
      expect(runs).toBe(2);
    });
  }

  for (const dynamic of [false, true]) {
    conforms(
      `moves a job between the schedule and a ${dynamic ? 'dynamic' : 'plain'} queue`,
      NEEDS,
      async ({ client }) => {
        await client.queue('default').configure({ dynamic });
        const job = client.job(await client.enqueue('Remind', 1, { unique: 'booking' }));
        expect(await job.reschedule({ delay: 0 })).toBe(false);
        for (const at of [inHours(2), inHours(1)]) {
          expect([await job.reschedule({ at }), await job.reschedule({ at })]).toEqual([true, false]);
          expect(await job.get()).toMatchObject({ state: 'scheduled', dueAt: at });
          expect(await job.get()).not.toHaveProperty('enqueuedAt');
          expect(await client.findJob('Remind', { unique: 'booking' })).toBe(job.id);
        }
        expect(await job.reschedule({ at: inHours(-1) })).toBe(true);
        expect(await job.get()).toMatchObject({ state: 'waiting', enqueuedAt: expect.any(Date) });
      },
    );
  }

  conforms('keeps the attempts and the error of a retrying job', NEEDS, async ({ client }) => {
    const failing = failingJob({ backoff: () => '1h' });
    const job = client.job(await client.enqueue(failing));
    await drain(client, { jobs: [failing] });
    const at = inHours(5);
    expect(await job.reschedule({ at })).toBe(true);
    expect(await job.get()).toMatchObject({
      state: 'retrying',
      dueAt: at,
      attempt: 1,
      error: { message: 'boom' },
    });
  });

  conforms('moves the expiry with the job, either way', NEEDS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url);
    const { job, ran } = recordingJob();
    const later = await client.enqueue(job, 'later', { delay: '1m', expiresIn: '15m' });
    const sooner = await client.enqueue(job, 'sooner', { delay: '1h', expiresIn: '1m' });
    await client.job(later).reschedule({ delay: '20m' });
    await client.job(sooner).reschedule({ delay: 0 });
    passMinutes(21);
    const { expired } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => [ran, expired]).toMatchObject([['later'], [{ job: { id: sooner } }]]);
  });

  conforms(
    'leaves alone a job that runs, is blocked or is gone, and refuses a call with no one time',
    NEEDS,
    async ({ client }) => {
      const { job, started } = gatedJob();
      const ids = await client.enqueueMany(job, [{ input: 1 }, { input: 2 }], { sequence: 's' });
      await client.work({ jobs: [job] });
      await expect.poll(() => started).toEqual([1]);
      for (const id of [...ids, 'none']) expect(await client.job(id).reschedule({ delay: '1h' })).toBe(false);
      const handle = client.job(ids[0]);
      await expectRefusal(() => handle.reschedule({}), 'give either delay or at');
      await expectRefusal(
        () => handle.reschedule({ delay: '1h', at: inHours(1) }),
        'give either delay or at',
      );
      await expectRefusal(() => handle.reschedule('1h'), 'must be an object');
      await expectRefusal(() => handle.reschedule({ at: '2030-01-01' }), 'at must be a valid Date');
    },
  );
});
