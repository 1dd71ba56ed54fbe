// Enqueues and runs a trickle of jobs. On TERM it finishes those that were stored.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, defineJob } from 'fairturn';
import { logger, note, settings } from './journal.mjs';

const MOST_JOBS = 3000;

const job = defineJob({ name: 'Task', run: (name) => sleep(30, note('start', { name })) });
const client = await connect({ url: settings.url, logger });
const worker = await client.work({ jobs: [job] });
worker.on('completed', () => note('completed')).on('error', ({ code }) => note('error', { code }));

let isStopping = false;
process.once('SIGTERM', () => (isStopping = true));
for (let name = 0; name < MOST_JOBS && !isStopping; name++) {
  await client.enqueue(job, name).then(
    () => note('stored', { name }),
    ({ code, stored }) => {
      const { user, system } = process.cpuUsage();
      note('refused', { name, code, stored, cpuMs: Math.round((user + system) / 1000) });
    },
  );
  await sleep(20);
}
await worker.stop();
await (await client.work({ jobs: [job], untilEmpty: true })).stopped;
await client.close();
