// How long one script holds Redis while a backlog that Ruby pushed is ranked, and while it is handed back.
import { fileURLToPath } from 'node:url';
import { connect, defineJob } from '../dist/index.js';
import { cpuMicroseconds, withRedis } from './lib/redis.mjs';
import { printTable, whole } from './lib/report.mjs';

const rows = (count) =>
  Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}`, tags: ['a', 'b'] }));
const PUSH_BYTES = 1024 * 1024;
const SILENT = { debug() {}, info() {}, warn() {}, error: console.error };

const BACKLOGS = [
  { label: 'no priority', count: 100_000, fields: () => ({}) },
  {
    label: '10 priorities, 1,000 tenants',
    count: 100_000,
    fields: (n) => ({ priority: Math.floor(n / 1000) % 10, tenant: n % 1000 }),
  },
  { label: 'large', count: 10_000, data: rows(220), fields: (n) => ({ priority: n % 10 }) },
  { label: 'very large', count: 100, data: rows(21_000), fields: (n) => ({ priority: n % 10 }) },
];

/** In the shape that Sidekiq writes. */
function payload(n, fields, data = 'x'.repeat(80)) {
  const now = Date.now() / 1000;
  const jid = n.toString(16).padStart(24, '0');
  const job = { retry: true, queue: 'default', ...fields, args: [n, data], class: 'Job', jid };
  return JSON.stringify({ ...job, created_at: now, enqueued_at: now });
}

/** Fills the inbox, with the highest priority last. Gives the size of a payload. */
async function fill(redis, { count, fields, data }) {
  const bytes = payload(count, fields(0), data).length;
  const batch = Math.ceil(PUSH_BYTES / bytes);
  for (let from = 0; from < count; from += batch) {
    const numbers = Array.from({ length: Math.min(batch, count - from) }, (_, index) => from + index);
    await redis.lpush(
      'queue:default',
      numbers.map((n) => payload(n, fields(n), data)),
    );
  }
  await redis.lpush('queue:default', payload(count, { priority: 100 }));
  return bytes;
}

/**
 * Runs `work`, and gives its time and that of each script which took Redis over 1 ms meanwhile. Those are wall-clock
 * times, which other programs inflate, so Redis's CPU time is given too.
 */
async function timed(redis, work) {
  await redis.config('SET', 'slowlog-log-slower-than', 1000, 'slowlog-max-len', 100_000);
  await redis.slowlog('RESET');
  const cpuBefore = await cpuMicroseconds(redis);
  const from = performance.now();
  await work();
  const totalMs = performance.now() - from;
  const cpuMs = ((await cpuMicroseconds(redis)) - cpuBefore) / 1000;
  const scripts = (await redis.slowlog('GET', -1)).filter(([, , , [command]]) => /^eval/i.test(command));
  return { totalMs, cpuMs, scriptMs: scripts.map(([, , microseconds]) => microseconds / 1000) };
}

async function measure({ url, redis }, backlog) {
  const client = await connect({ url, logger: SILENT });
  try {
    await client.queue('default').configure({ dynamic: true });
    const bytes = await fill(redis, backlog);
    let worker;
    const ranking = await timed(redis, async () => {
      let started;
      const first = new Promise((resolve) => (started = resolve));
      // The job holds the one slot, so that the rest stay ranked.
      const run = ([n]) => new Promise(() => started(n));
      worker = await client.work({ jobs: [defineJob({ name: 'Job', spread: true, run })], concurrency: 1 });
      if ((await first) !== backlog.count) throw new Error(`Job ${await first} ran before the highest`);
    });
    await worker.stop({ timeout: 0 });
    const unranking = await timed(redis, () => client.queue('default').configure({ dynamic: false }));
    if ((await redis.llen('queue:default')) !== backlog.count + 1)
      throw new Error('Some jobs were not handed back');
    return { bytes, ranking, unranking };
  } finally {
    await client.close();
  }
}

export default async function run() {
  const results = [];
  for (const backlog of BACKLOGS)
    results.push({ ...backlog, ...(await withRedis((server) => measure(server, backlog))) });
  const header = ['jobs', 'count', 'bytes each', 'total ms', 'CPU ms a script', 'longest script ms'];
  const table = (phase) =>
    results.map(({ label, count, bytes, [phase]: { totalMs, cpuMs, scriptMs } }) => [
      label,
      ...[count, bytes, totalMs].map(whole),
      ...[cpuMs / scriptMs.length, Math.max(...scriptMs)].map((ms) => ms.toFixed(1)),
    ]);
  printTable("From a worker's start to its first job, which was pushed last", header, table('ranking'));
  printTable('Making the queue plain again', header, table('unranking'));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await run();
