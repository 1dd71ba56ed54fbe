import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { fillAndDrain, withAgents } from '../lib/agents.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, printTable, times, whole } from '../lib/report.mjs';

const CASES = [
  { title: '1 ms further from Redis, concurrency 10', slow: true, concurrency: 10, count: 4000, ours: 6000 },
  {
    title: '1 ms further from Redis, concurrency 100',
    slow: true,
    concurrency: 100,
    count: 8000,
    ours: 40_000,
  },
  { title: '2 processes, concurrency 100 each', processes: 2, concurrency: 100, count: 10_000, ours: 60_000 },
  { title: '4 processes, concurrency 100 each', processes: 4, concurrency: 100, count: 10_000, ours: 60_000 },
];

export default function run() {
  return withRedis(async (server) => {
    const link = new Worker(new URL('../lib/slow-link.mjs', import.meta.url), { workerData: server.port });
    const [slowPort] = await once(link, 'message');
    const rows = [];
    for (const { title, slow, processes = 1, ours, ...options } of CASES) {
      const systems = ['fairturn', 'bullmq'].flatMap((system) => Array(processes).fill(system));
      const setup = { ...server, ...options, workerUrl: slow ? `redis://127.0.0.1:${slowPort}` : server.url };
      const { of, ratio } = await withAgents(systems, (...agents) =>
        compare({
          ours: () => fillAndDrain(agents.slice(0, processes), { ...setup, count: ours }),
          bullmq: () => fillAndDrain(agents.slice(processes), setup),
        }),
      );
      rows.push([
        title,
        whole(of('ours', 'rate')),
        whole(of('bullmq', 'rate')),
        times(ratio('ours', 'bullmq', 'rate')),
      ]);
    }
    await link.terminate();
    printTable(
      'Drain over a slower link, and by several processes, jobs a second',
      ['', 'fairturn', 'BullMQ', 'fairturn to BullMQ'],
      rows,
    );
  });
}
