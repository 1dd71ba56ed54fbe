// Runs jobs, and notes each start, each end, and each outcome that the store confirms.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob } from './library.mjs';
import { connectToChaos, quiet } from './connect.mjs';
import { flowJob } from './flow-job.mjs';
import { ledgerWriter } from './ledger.mjs';
import { LEASE_MS, OUTAGE_ENDED, QUEUES } from './settings.mjs';

const { name, url, redis, folder, slots } = JSON.parse(process.argv[2]);
const note = ledgerWriter(folder, name);
process.once('disconnect', () => process.exit());

const chaos = defineJob({
  name: 'Chaos',
  backoff: () => '50ms',
  async run({ job, ms, failsOnce, hold }, context) {
    const { id, attempt, signal } = context;
    note('started', { job, id, attempt });
    await sleep(ms, undefined, { signal });
    // As an API would that is too busy for every other call.
    if (hold && Math.random() < 0.5) {
      note('snoozed', { job });
      return context.snooze('50ms', { hold });
    }
    const fails = failsOnce && attempt === 1;
    note(fails ? 'threw' : 'finished', { job });
    if (fails) throw new Error('as planned');
    return undefined;
  },
});

const flow = flowJob(note, (job) => process.send({ fansOut: job }));

const logger = { ...quiet, info: (_, message) => OUTAGE_ENDED.test(message) && note('recovered') };
const client = await connectToChaos(url, { redis, logger });
const worker = await client.work({
  jobs: [chaos, flow.definition],
  middleware: [flow.middleware],
  queues: Object.keys(QUEUES),
  concurrency: slots,
  lease: `${LEASE_MS}ms`,
});
for (const event of ['completed', 'failed'])
  worker.on(event, ({ job }) => note('confirmed', { job: job.input.job }));
worker.on('error', ({ code, message }) =>
  note(code === 'STORE_UNAVAILABLE' ? 'outage' : 'problem', { message }),
);

process.on('message', async ({ blockMs, stopMs }) => {
  if (blockMs) return void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
  const { handedBack, unconfirmed } = await worker.stop({ timeout: `${stopMs}ms` });
  note('released', { ids: [...handedBack, ...unconfirmed] });
  await client.close();
});
process.channel.unref();
process.send({});
