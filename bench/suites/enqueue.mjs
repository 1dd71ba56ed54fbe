import { withAgents } from '../lib/agents.mjs';
import { infoOf, withRedis } from '../lib/redis.mjs';
import { compare, printTable, times, whole } from '../lib/report.mjs';

const CASES = [
  { title: 'one at a time, jobs a second', field: 'rate', count: 4000, atOnce: 1 },
  { title: '100 at once, jobs a second', field: 'rate', count: 20_000, atOnce: 100 },
  { title: 'in bulk, jobs a second', field: 'rate', count: 20_000 },
  { title: 'bytes in Redis for each waiting job', field: 'bytes', count: 50_000, rounds: 1 },
];

export default function run() {
  return withRedis(({ url, redis }) =>
    withAgents(['fairturn', 'bullmq'], async (ours, bullmq) => {
      const rows = [];
      for (const { title, field, rounds, ...options } of CASES) {
        const measure = (agent) => async () => {
          await redis.flushall('SYNC');
          await agent.ask('open', { url });
          const before = await infoOf(redis, 'memory');
          const { rate } = await agent.ask('enqueue', options);
          await agent.ask('close');
          return {
            rate,
            bytes: ((await infoOf(redis, 'memory')).used_memory - before.used_memory) / options.count,
          };
        };
        const { of, ratio } = await compare({ ours: measure(ours), bullmq: measure(bullmq) }, rounds);
        rows.push([
          title,
          whole(of('ours', field)),
          whole(of('bullmq', field)),
          times(ratio('ours', 'bullmq', field)),
        ]);
      }
      printTable('Enqueue on Redis', ['', 'fairturn', 'BullMQ', 'fairturn to BullMQ'], rows);
    }),
  );
}
