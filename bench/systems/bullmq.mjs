import { FlowProducer, Queue, Worker } from 'bullmq';

export const open = ({ url }) => openOn({ host: '127.0.0.1', port: Number(new URL(url).port) });

export async function openOn(connection) {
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
    async flows({ concurrency, width, gather }) {
      const producer = new FlowProducer({ connection });
      const run = async (job) =>
        job.name === 'Child'
          ? job.data * 2
          : gather(Object.values(await job.getChildrenValues()).reduce((sum, n) => sum + n));
      const worker = new Worker('bench', run, { connection, concurrency });
      await Promise.all([producer.waitUntilReady(), worker.waitUntilReady()]);
      const node = { queueName: 'bench', opts: { removeOnComplete: true } };
      const flow = () => ({
        ...node,
        name: 'Parent',
        children: Array.from({ length: width }, (_, data) => ({ ...node, name: 'Child', data })),
      });
      return {
        start: (count) => Promise.all(Array.from({ length: count }, () => producer.add(flow()))),
        stop: () => Promise.all([worker.close(), producer.close()]),
      };
    },
    close: () => queue.close(),
  };
}
