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
    async work({ concurrency, handler, strategy = 'weightedRoundRobin', emptyQueues = 0 }) {
      // The busy queue is listed last, which is the worst place under strict priority.
      const queues = [...Array.from({ length: emptyQueues }, (_, index) => `empty-${index}`), 'bench'];
      const worker = await client.work({
        jobs: [job.handle(handler)],
        concurrency,
        queues,
        strategy: STRATEGIES[strategy],
      });
      return () => worker.stop({ timeout: '100ms' });
    },
    close: () => client.close(),
  };
}
