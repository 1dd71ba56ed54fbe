import { connect, defineJob, strictPriority, weightedRoundRobin } from '../../dist/index.js';

const STRATEGIES = { strictPriority, weightedRoundRobin };
const quiet = { debug() {}, info() {}, warn: console.error, error: console.error };
const job = defineJob({ name: 'Bench', queue: 'bench' });

export async function open({ url, settings }) {
  const client = await connect({
    url,
    logger: quiet,
    queues: { bench: { dynamic: true, ...settings } },
  });
  await client.queues();
  return {
    add: ({ input, priority }) => client.enqueue(job, input, { priority }),
    addMany: (items) => client.enqueueMany(job, items),
    async work({ concurrency, handler, strategy = 'weightedRoundRobin', emptyQueues = 0, work }) {
      // The busy queue is listed last, which is the worst place under strict priority.
      const queues = [...Array.from({ length: emptyQueues }, (_, index) => `empty-${index}`), 'bench'];
      const worker = await client.work({
        jobs: [job.handle(handler)],
        concurrency,
        queues,
        strategy: STRATEGIES[strategy],
        ...work,
      });
      return () => worker.stop({ timeout: '100ms' });
    },
    async flows({ concurrency, width, gather, childQueue = 'bench' }) {
      const child = defineJob({ name: 'Child', queue: childQueue, run: (n) => n * 2 });
      const parent = job.handle(async (_, context) => {
        const items = Array.from({ length: width }, (_, input) => ({ input }));
        gather((await context.children('all', child, items)).reduce((sum, n) => sum + n));
      });
      const worker = await client.work({ jobs: [parent, child], concurrency, queues: ['bench'] });
      const { records } = await client.core.ready();
      return {
        start: (count) =>
          client.enqueueMany(
            parent,
            Array.from({ length: count }, () => ({})),
          ),
        blocked: async () => (await records.totals()).blocked,
        stop: () => worker.stop(),
      };
    },
    close: () => client.close(),
  };
}
