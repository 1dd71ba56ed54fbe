import { checkRanOnce, withAgents } from '../lib/agents.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, percentile, printTable, times } from '../lib/report.mjs';

const COUNT = 400;

/** From the call to enqueue in one process to the handler in another, which was idle. */
async function measure(producer, worker, { url, redis }) {
  await redis.flushall();
  for (const agent of [producer, worker]) await agent.ask('open', { url });
  const reached = worker.reached();
  await worker.ask('work', { concurrency: 10, until: COUNT });
  await Promise.all([reached, producer.ask('trickle', { count: COUNT, gapMs: 6 })]);
  const { seen, waits } = await worker.ask('stop');
  for (const agent of [producer, worker]) await agent.ask('close');
  checkRanOnce(seen, COUNT);
  return { median: percentile(waits, 0.5) / 1000, p99: percentile(waits, 0.99) / 1000 };
}

export default function run() {
  return withRedis((server) =>
    withAgents(['fairturn', 'fairturn', 'bullmq', 'bullmq'], async (a, b, c, d) => {
      const { of, ratio } = await compare({
        ours: () => measure(a, b, server),
        bullmq: () => measure(c, d, server),
      });
      const row = (field) => [
        field,
        of('ours', field).toFixed(2),
        of('bullmq', field).toFixed(2),
        times(ratio('ours', 'bullmq', field)),
      ];
      printTable(
        'Pick-up from idle, milliseconds',
        ['', 'fairturn', 'BullMQ', 'fairturn to BullMQ'],
        ['median', 'p99'].map(row),
      );
    }),
  );
}
