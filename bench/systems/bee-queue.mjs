import Queue from 'bee-queue';

/** It has no priorities. Events are off, and so are its stall checks, which are opt-in. */
export async function open({ url }) {
  const options = {
    redis: { url },
    getEvents: false,
    sendEvents: false,
    storeJobs: false,
    removeOnSuccess: true,
  };
  const queue = await new Queue('bench', { ...options, isWorker: false }).ready();
  return {
    add: ({ input }) => queue.createJob(input).save(),
    addMany: (items) => queue.saveAll(items.map(({ input }) => queue.createJob(input))),
    async work({ concurrency, handler }) {
      const worker = await new Queue('bench', options).ready();
      worker.process(concurrency, (job) => handler(job.data));
      return () => worker.close();
    },
    close: () => queue.close(),
  };
}
