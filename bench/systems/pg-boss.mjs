import { PgBoss } from 'pg-boss';

export async function open({ url }) {
  const boss = new PgBoss(url).on('error', console.error);
  await boss.start();
  await boss.createQueue('bench');
  return {
    add: ({ input, priority }) => boss.send('bench', input, { priority }),
    addMany: (items) =>
      boss.insert(
        'bench',
        items.map(({ input, priority }) => ({ data: input, priority })),
      ),
    /** A batch as large as the concurrency fetches nothing ahead. With a batch of one it would rest between jobs. */
    async work({ concurrency, handler }) {
      const options = {
        batchSize: Math.max(2, concurrency),
        burstWhenBatchFull: true,
        pollingIntervalSeconds: 0.5,
      };
      await boss.work('bench', options, (jobs) =>
        Promise.all(jobs.map(({ data }) => handler(data))).then(() => {}),
      );
      return () => boss.offWork('bench');
    },
    close: () => boss.stop({ graceful: false }),
  };
}
