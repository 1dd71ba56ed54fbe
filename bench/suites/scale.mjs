import { fillAndDrain, timeDrain, withAgents } from '../lib/agents.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, median, printTable, times, whole } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const HEADER = ['', 'jobs a second', 'baseline', 'ratio'];
const SMALL = 10_000;

async function manyQueues(agent, server) {
  const measure = (options) => () =>
    fillAndDrain([agent], { ...server, concurrency: 100, count: 50_000, ...options });
  const strategies = ['weightedRoundRobin', 'strictPriority'];
  const among = strategies.map((strategy) => [strategy, measure({ strategy, emptyQueues: 99 })]);
  const { of, ratio } = await compare({ alone: measure({}), ...Object.fromEntries(among) });
  const row = (name) => [
    name,
    whole(of(name, 'rate')),
    whole(of('alone', 'rate')),
    times(ratio(name, 'alone', 'rate')),
  ];
  printTable('One busy queue among 100 on Redis, against serving it alone', HEADER, strategies.map(row));
}

/** A run of 10,000 jobs is short, so each measurement is the median of five. */
function backlog(withStore, title) {
  return withAgents(['fairturn', 'fairturn', 'fairturn'], (filler, deep, shallow) =>
    withStore((large) =>
      withStore(async (small) => {
        const ofFive = (agent, drain) => async () => {
          const rates = [];
          for (let run = 0; run < 5; run++) rates.push((await drain()).rate);
          return { rate: median(rates), heap: (await agent.ask('heap')) / 1e6 };
        };
        let first = 0;
        const topUp = async ({ url }, count) => {
          await filler.ask('open', { url });
          await filler.ask('fill', { count, first });
          await filler.ask('close');
          first += count;
        };
        const drain = (agent, store) => async () => {
          await topUp(store, SMALL);
          return timeDrain([agent], { concurrency: 100, count: SMALL });
        };
        await topUp(large, 1_000_000);
        await deep.ask('open', { url: large.url });
        await shallow.ask('open', { url: small.url });
        const { of, ratio } = await compare({
          deep: ofFive(deep, drain(deep, large)),
          shallow: ofFive(shallow, drain(shallow, small)),
        });
        for (const agent of [deep, shallow]) await agent.ask('close');
        const heaps = ['deep', 'shallow'].map((name) => of(name, 'heap').toFixed(1)).join(' / ');
        return [
          title,
          whole(of('deep', 'rate')),
          whole(of('shallow', 'rate')),
          times(ratio('deep', 'shallow', 'rate')),
          heaps,
        ];
      }),
    ),
  );
}

export default async function run() {
  await withRedis((server) => withAgents(['fairturn'], (agent) => manyQueues(agent, server)));
  const rows = [await backlog(withRedis, 'Redis'), await backlog(withSqlite, 'SQLite')];
  printTable('A backlog of a million, against one of 10,000', [...HEADER, 'worker heap, MB'], rows);
}
