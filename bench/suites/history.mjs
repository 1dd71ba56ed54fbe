// What it costs to keep jobs and to wait on them, and how soon a waiter learns of a result.
import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from '../../test/chaos/postgres.mjs';
import { fillAndDrain, withAgents } from '../lib/agents.mjs';
import { fill, idleCpu, withClient } from '../lib/clients.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, median, percentile, printTable, times } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const SAMPLES = 200;

/** Each gives `use` an empty store. */
const STORES = {
  Redis: withRedis,
  SQLite: withSqlite,
  Postgres: (use) => withPostgres(async (server) => use({ url: await server.fresh() })),
};

const CUTS = {
  Redis: ({ redis }) => redis.client('KILL', 'TYPE', 'pubsub'),
  Postgres: ({ url }) =>
    sql(
      url,
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query ~ '^LISTEN|bell$' AND pid <> pg_backend_pid()",
    ),
};

async function keeping(withStore, agent) {
  const measure = (work) => () =>
    withStore((store) => fillAndDrain([agent], { ...store, concurrency: 100, count: 20_000, work }));
  const { ratio } = await compare({ none: measure({}), kept: measure({ keep: '1h' }) }, 5);
  return times(ratio('kept', 'none', 'rate'));
}

/** From when the handler returns, in another process, to when `result` resolves. `disturb` comes just before each job is due. */
function delays(withStore, agent, disturb) {
  return withStore((store) =>
    withClient(store.url, {}, async (client) => {
      await agent.ask('open', { url: store.url });
      await agent.ask('answer');
      const spent = [];
      for (let n = 0; n < SAMPLES; n++) {
        const handle = client.job(await client.enqueue('Bench', 20 + (n % 11), { queue: 'bench' }));
        const result = handle.result();
        const disturbed = disturb && sleep(18).then(() => disturb(store));
        const returnedAt = await result;
        spent.push((Number(process.hrtime.bigint() / 1000n) - returnedAt) / 1000);
        await disturbed;
      }
      await agent.ask('close');
      return [median(spent), percentile(spent, 0.99), Math.max(...spent)]
        .map((ms) => ms.toFixed(1))
        .join(', ');
    }),
  );
}

async function waiting(withStore) {
  const measure = (count) => () =>
    withStore(({ url, redis }) =>
      withClient(url, {}, async (client) => {
        await fill(client, 1000, () => ({ delay: '1h' }));
        const { jobs } = await client.jobs({ state: 'scheduled', limit: count });
        for (const { id } of jobs) void Promise.allSettled([client.job(id).result()]);
        return { cpu: await idleCpu(redis, 20_000) };
      }),
    );
  const { of, ratio } = await compare({ one: measure(1), many: measure(1000) }, 1);
  return `${of('many', 'cpu').toFixed(1)} to ${of('one', 'cpu').toFixed(1)}, ${times(ratio('many', 'one', 'cpu'))}`;
}

export default function run() {
  return withAgents(['fairturn'], async (agent) => {
    const row = async (title, measure) => {
      const cells = [title];
      for (const [name, withStore] of Object.entries(STORES)) cells.push(await measure(withStore, name));
      return cells;
    };
    printTable(
      'History and watching',
      ['', ...Object.keys(STORES)],
      [
        await row('Drain at 100 with keep, to none', (store) => keeping(store, agent)),
        await row('To a result: median, p99, longest, ms', (store) => delays(store, agent)),
        await row('The same, with the subscription cut', (store, name) =>
          CUTS[name] ? delays(store, agent, CUTS[name]) : '',
        ),
        await row('CPU for 1,000 waiters to 1, ms a second', (store, name) =>
          name === 'Postgres' ? '' : waiting(store),
        ),
      ],
    );
  });
}
