import { expect } from 'vitest';
import { ended, inFront } from '../../dist/job/destination.js';
import { readJob } from '../../dist/job/payload.js';
import { drain } from '../support/clients.ts';
import { recordingJob } from '../support/jobs.ts';
import { openSession, planOf } from '../support/sessions.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  for (const keepMs of [0, 60_000])
    conforms(
      `of two runs of one job that end together, takes only the later, with a keep of ${keepMs}`,
      ['results'],
      async ({ client }) => {
        const id = await client.enqueue('Any');
        const session = await openSession(client, { queues: [{ name: 'default' }] });
        const claim = async (settlements) =>
          (await session.exchange(settlements, planOf(1))).offers.get('default').leases[0];
        const first = await claim([]);
        const job = readJob(first.payload);
        const second = await claim([{ lease: first, destination: inFront(job) }]);
        const endings = [first, second].map((lease, n) => ({
          lease,
          destination: ended(job, 'completed', keepMs, `${n}`),
        }));
        expect([...(await session.exchange(endings)).refused]).toEqual([[0, 'lost']]);
        expect((await client.job(id).get())?.result).toBe(keepMs ? 1 : undefined);
      },
    );

  conforms('takes the largest number for a limit', ['limits', 'dynamic queues'], async ({ client }) => {
    const max = Number.MAX_SAFE_INTEGER;
    const window = { max, per: '1m' };
    const limits = {
      concurrency: max,
      rate: window,
      budget: window,
      tenantConcurrency: max,
      tenantBudget: window,
    };
    await client.queue('default').configure({ dynamic: true, ...limits });
    const { job, ran } = recordingJob();
    await client.enqueue(job, 1, { tenant: 't', priority: Number.MAX_VALUE });
    await drain(client, { jobs: [job], queues: [{ name: 'default', maxSlots: max }] });
    expect(ran).toEqual([1]);
  });
});
