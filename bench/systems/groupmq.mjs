import { Queue, Worker } from 'groupmq';
import { Redis } from 'ioredis';

/** It runs one job of a group at a time, so the jobs are spread over many. */
const GROUPS = 1000;

export async function open({ url }) {
  const redis = new Redis(url, { protocol: 2, maxRetriesPerRequest: null });
  const queue = new Queue({ redis, namespace: 'bench', keepCompleted: 0, autoBatch: { size: 100 } });
  const add = ({ input }) => queue.add({ groupId: `group-${input.n % GROUPS}`, data: input });
  return {
    add,
    addMany: (items) => Promise.all(items.map(add)),
    async work({ concurrency, handler }) {
      const worker = new Worker({ queue, concurrency, handler: (job) => handler(job.data) });
      void worker.run();
      return () => worker.close();
    },
    close: () => queue.close(),
  };
}
