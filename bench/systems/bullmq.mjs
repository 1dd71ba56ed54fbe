import { Queue, Worker } from 'bullmq';

export async function open({ url }) {
  const connection = { host: '127.0.0.1', port: Number(new URL(url).port) };
  // Finished jobs are removed and the event stream is kept short, which is BullMQ at its fastest.
  const queue = new Queue('bench', {
    connection,
    defaultJobOptions: { removeOnComplete: true },
    streams: { events: { maxLen: 0 } },
  });
  await queue.waitUntilReady();
  return {
    add: ({ input, priority }) => queue.add('Bench', input, { priority }),
    addMany: (items) =>
      queue.addBulk(items.map(({ input, priority }) => ({ name: 'Bench', data: input, opts: { priority } }))),
    async work({ concurrency, handler }) {
      const worker = new Worker('bench', (job) => handler(job.data), { connection, concurrency });
      await worker.waitUntilReady();
      return () => worker.close();
    },
    close: () => queue.close(),
  };
}
