// A worker whose one job does what its input says. TERM stops it, and it must then exit unaided.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, defineJob } from 'fairturn';
import { logger, note, settings } from './journal.mjs';

const LONGEST_BLOCK_MS = 120_000;

function blockUntil(file) {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  for (let ms = 0; ms < LONGEST_BLOCK_MS && !existsSync(file); ms += 20) Atomics.wait(cell, 0, 0, 20);
}

const task = defineJob({
  name: 'Task',
  async run(
    { name, ms = 0, untilAborted, untilFile, thenThrow, blockUntilFile, crash },
    { signal, attempt },
  ) {
    note('start', { name, attempt });
    signal.addEventListener('abort', () => note('abort', { name, code: signal.reason.code }));
    if (blockUntilFile) blockUntil(blockUntilFile);
    if (untilAborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
    if (untilFile) while (!existsSync(untilFile)) await sleep(20);
    else await sleep(ms);
    if (crash) process.kill(process.pid, 'SIGKILL');
    note('end', { name, attempt });
    if (thenThrow) throw new Error('too late');
  },
});

async function main() {
  const client = await connect({ url: settings.url, logger, ...settings.connect });
  const starting = client.work({ jobs: [task], ...settings.work });
  process.once('SIGTERM', async () => {
    const from = performance.now();
    const report = settings.stop && (await (await starting).stop(settings.stop));
    await client.close();
    note('stopped', { ...report, ms: performance.now() - from });
  });
  note('starting');

  const worker = await starting;
  for (const event of ['completed', 'failed', 'dead'])
    worker.on(event, ({ job }) => note(event, { name: job.input.name }));
  worker.on('error', ({ code }) => note('error', { code }));
  note('ready');
}

void main();
