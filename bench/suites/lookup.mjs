// What it costs to find one job on Redis, beside many scheduled jobs and beside few.
import { defineJob } from '../../dist/index.js';
import { fill, millisecondsOf, withClient } from '../lib/clients.mjs';
import { countdown } from '../lib/countdown.mjs';
import { cpuMicroseconds, withRedis } from '../lib/redis.mjs';
import { compare, median, printTable, times } from '../lib/report.mjs';

const [MANY, FEW] = [200_000, 2000];
const SAMPLES = 100;
const WAITERS = 1000;
const CALLS = ['get', 'result', 'duplicate', 'cancel'];
const OPTIONS = { queues: { ranked: { dynamic: true } } };

const fails = () => {
  throw new Error('as planned');
};
const waitsForCancel = (_, { signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve));

/** How to put a job in each state: its options, and the event that says it has arrived. */
const STATES = {
  scheduled: { options: { delay: '90m' } },
  'waiting, plain queue': { options: { queue: 'listed' } },
  'waiting, dynamic queue': { options: { queue: 'ranked' } },
  running: { event: 'start', run: waitsForCancel },
  retrying: { event: 'failed', run: fails, backoff: () => '90m' },
  dead: { event: 'failed', run: fails, retry: 0 },
  'completed and kept': { event: 'completed', keep: '1h' },
  'completed and gone': { event: 'completed' },
};

let keys = 0;

async function timeCalls(client, { options, event, ...definition }) {
  const job = defineJob({ name: 'Sought', run() {}, ...definition });
  const arrivals = countdown(SAMPLES);
  const counted = (_, next) => {
    if (event === 'start') arrivals.tick();
    return next();
  };
  const add = (unique) => client.enqueue(job, null, { unique, ...options });
  const uniques = Array.from({ length: SAMPLES }, () => `key${keys++}`);
  const worker = await client.work({ jobs: [job], concurrency: SAMPLES, middleware: [counted] });
  if (event && event !== 'start') worker.on(event, arrivals.tick);
  const ids = await Promise.all(uniques.map(add));
  if (event) await arrivals.done;
  worker.quiet();

  const calls = {
    get: (id) => client.job(id).get(),
    result: (id) => Promise.allSettled([client.job(id).result({ timeout: 0 })]),
    // For a job that has ended the key is free, so this adds another.
    duplicate: async (_, index) => ids.push(await add(uniques[index])),
    cancel: (id) => client.job(id).cancel(),
  };
  const costs = {};
  for (const name of CALLS) {
    const spent = [];
    for (const [index, id] of ids.slice(0, SAMPLES).entries())
      spent.push(await millisecondsOf(() => calls[name](id, index)));
    costs[name] = median(spent);
  }
  await Promise.all(ids.map((id) => client.job(id).cancel()));
  await worker.stop();
  return costs;
}

async function timeWaiters(client, redis) {
  const job = defineJob({
    name: 'Awaited',
    keep: '1m',
    run: () => new Promise((end) => setTimeout(end, 10)),
  });
  const before = await cpuMicroseconds(redis);
  const ids = await client.enqueueMany(job, Array(WAITERS).fill({ input: null }));
  const results = Promise.all(ids.map((id) => client.job(id).result()));
  const worker = await client.work({ jobs: [job], concurrency: 10 });
  await results;
  await worker.stop();
  return { ms: ((await cpuMicroseconds(redis)) - before) / 1000 };
}

const beside = (scheduled, use) =>
  withRedis(({ url, redis }) =>
    withClient(url, OPTIONS, async (client) => {
      await fill(client, scheduled, (n) => ({ delay: `${3_600_000 + ((n * 7919) % 3_600_000)}ms` }));
      return use(client, redis);
    }),
  );

export default function run() {
  return beside(MANY, (many, manyRedis) =>
    beside(FEW, async (few, fewRedis) => {
      const rows = [];
      for (const [label, state] of Object.entries(STATES)) {
        const { of, ratio } = await compare({
          many: () => timeCalls(many, state),
          few: () => timeCalls(few, state),
        });
        const cell = (call) => `${of('many', call).toFixed(2)} ms, ${times(ratio('many', 'few', call))}`;
        rows.push([label, ...CALLS.map(cell)]);
      }
      printTable('One call beside 200,000 scheduled jobs, against 2,000', ['', ...CALLS], rows);

      const { of, ratio } = await compare({
        many: () => timeWaiters(many, manyRedis),
        few: () => timeWaiters(few, fewRedis),
      });
      printTable(
        "Redis's CPU for 1,000 jobs, each with a call of result() waiting",
        ['beside 200,000, ms', 'beside 2,000, ms', 'ratio'],
        [[of('many', 'ms').toFixed(0), of('few', 'ms').toFixed(0), times(ratio('many', 'few', 'ms'))]],
      );
    }),
  );
}
