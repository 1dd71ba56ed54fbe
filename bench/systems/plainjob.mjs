import Database from 'better-sqlite3';
import { better, defineQueue, defineWorker } from 'plainjob';

const logger = { debug() {}, info() {}, warn: console.error, error: console.error };

/** It has no priorities and no concurrency setting, so it runs one worker for each slot. */
export async function open({ url }) {
  const queue = defineQueue({ connection: better(new Database(url.replace('sqlite:', ''))), logger });
  return {
    add: ({ input }) => queue.add('Bench', input),
    addMany: (items) =>
      queue.addMany(
        'Bench',
        items.map(({ input }) => input),
      ),
    async work({ concurrency, handler }) {
      const workers = Array.from({ length: concurrency }, () =>
        defineWorker('Bench', (job) => handler(JSON.parse(job.data)), { queue, logger }),
      );
      for (const worker of workers) void worker.start();
      return () => Promise.all(workers.map((worker) => worker.stop()));
    },
    close: () => queue.close(),
  };
}
