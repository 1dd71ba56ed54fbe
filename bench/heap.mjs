// A worker's heap over a million jobs, while one slot is held by a job that never ends.
import { fork } from 'node:child_process';
import { on } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect, defineJob } from '../dist/index.js';
import { killProcess } from '../test/chaos/children.mjs';
import { RedisProcess } from '../test/chaos/redis.mjs';

const STEPS = 10;
const JOBS_PER_STEP = 100_000;
const THIS_FILE = fileURLToPath(import.meta.url);

/** The worker has a process to itself. After each step it collects garbage and reports what is left. */
async function work(url) {
  const jobs = [
    defineJob({ name: 'Endless', run: () => new Promise(() => {}) }),
    defineJob({
      name: 'Brief',
      timeout: '1h',
      backoff: () => 0,
      run(index, { signal, attempt }) {
        signal.addEventListener('abort', () => {});
        if (index % 100 === 0 && attempt === 1) throw new Error('once');
      },
    }),
  ];
  const client = await connect({ url, logger: { ...console, info() {} } });
  const worker = await client.work({ jobs, concurrency: 100 });
  let completed = 0;
  worker.on('failed', () => {});
  worker.on('completed', () => {
    if (++completed % JOBS_PER_STEP !== 0) return;
    setImmediate(() => {
      globalThis.gc();
      process.send({ bytes: process.memoryUsage().heapUsed, busy: worker.status().busy });
    });
  });
  process.once('disconnect', () => process.exit());
}

async function heapByStep(url) {
  const client = await connect({ url, timeout: '1m', queues: { default: { dynamic: true } } });
  await client.enqueue('Endless');
  const worker = fork(THIS_FILE, [url], { execArgv: ['--expose-gc'] });
  const reports = on(worker, 'message', { close: ['exit'] });
  const megabytes = [];
  try {
    for (let step = 0; step < STEPS; step++) {
      const items = Array.from({ length: JOBS_PER_STEP }, (_, input) => ({ input, priority: input % 5 }));
      await client.enqueueMany('Brief', items);
      const [report] = (await reports.next()).value ?? [];
      if (report?.busy !== 1) throw new Error('The worker ended, or is not running just the endless job.');
      megabytes.push(report.bytes / 1e6);
    }
    return megabytes;
  } finally {
    await killProcess(worker);
    await client.close();
  }
}

export default async function run() {
  const folder = mkdtempSync(join(tmpdir(), 'fairturn-heap-'));
  const server = await RedisProcess.start(folder);
  console.log(`Heap in MB after each ${JOBS_PER_STEP.toLocaleString('en-US')} jobs, with one slot held`);
  try {
    for (const [store, url] of Object.entries({
      Redis: server.url,
      SQLite: `sqlite:${join(folder, 'jobs.db')}`,
    })) {
      const megabytes = await heapByStep(url);
      const ratio = (megabytes.at(-1) / megabytes[0]).toFixed(2);
      console.log(
        `${store.padEnd(7)} ${megabytes.map((size) => size.toFixed(1)).join('  ')}   last / first: ${ratio}`,
      );
    }
  } finally {
    await server.kill();
    rmSync(folder, { recursive: true });
  }
}

if (process.argv[1] === THIS_FILE) await (process.send ? work(process.argv[2]) : run());
