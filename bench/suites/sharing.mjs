import { connect } from '../../dist/index.js';
import { fillAndDrain, withAgents } from '../lib/agents.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, median, printTable, times, whole } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const COUNT = 30_000;
const STORES = { Redis: withRedis, SQLite: withSqlite };

/** Its jobs outrank the others, and the one that its cap lets run never ends. */
const HELD_BACK = { count: 100_000, first: -100_000, tenant: 'flood', priority: 99 };
const CAPPED = { tenantConcurrency: 1 };

async function drains(store, withStore) {
  const { of, ratio } = await withAgents(['fairturn'], (agent) => {
    const measure = (options) => () =>
      withStore((server) => fillAndDrain([agent], { ...server, concurrency: 100, count: COUNT, ...options }));
    return compare({
      usual: measure({}),
      held: measure({ settings: CAPPED, fill: [HELD_BACK, {}] }),
      one: measure({ fill: [{ tenants: 1 }] }),
      many: measure({ fill: [{ tenants: 10_000 }] }),
    });
  });
  const row = (title, name, base) => [
    `${store}: ${title}`,
    whole(of(name, 'rate')),
    whole(of(base, 'rate')),
    times(ratio(name, base, 'rate')),
  ];
  return [
    row('behind 100,000 capped jobs, against a queue with no cap', 'held', 'usual'),
    row('10,000 tenants, against one', 'many', 'one'),
  ];
}

/** Times calls on jobs spread evenly through a queue of `size`. */
async function openQueueOf(size, { url }) {
  const client = await connect({ url, queues: { default: { dynamic: true } } });
  const sample = [];
  for (let batch = 0; batch < 200; batch++) {
    const items = Array.from({ length: size / 200 }, (_, index) => ({ priority: (index + batch) % 10 }));
    sample.push((await client.enqueueMany('Bench', items))[0]);
  }
  let round = 0;
  const time = async (call) => {
    const microseconds = [];
    for (const [index, id] of sample.entries()) {
      const from = performance.now();
      await call(client.job(id), index);
      microseconds.push((performance.now() - from) * 1000);
    }
    return median(microseconds);
  };
  const measure = async () => {
    round++;
    return {
      setPriority: await time((job, index) => job.setPriority((index + round) % 10)),
      explain: await time((job) => job.explain()),
    };
  };
  return { client, measure };
}

function lookups(store, withStore) {
  return withStore((first) =>
    withStore(async (second) => {
      const [large, small] = [await openQueueOf(1_000_000, first), await openQueueOf(20_000, second)];
      const { of, ratio } = await compare({ large: large.measure, small: small.measure });
      await Promise.all([large.client.close(), small.client.close()]);
      const row = (call) => [
        `${store}: ${call}`,
        whole(of('large', call)),
        whole(of('small', call)),
        times(ratio('large', 'small', call)),
      ];
      return ['explain', 'setPriority'].map(row);
    }),
  );
}

export default async function run() {
  const [drainRows, lookupRows] = [[], []];
  for (const [store, withStore] of Object.entries(STORES)) {
    drainRows.push(...(await drains(store, withStore)));
    lookupRows.push(...(await lookups(store, withStore)));
  }
  printTable(
    'The price of tenants, at concurrency 100',
    ['', 'jobs a second', 'baseline', 'ratio'],
    drainRows,
  );
  printTable('One call, microseconds', ['', 'among a million', 'among 20,000', 'ratio'], lookupRows);
}
