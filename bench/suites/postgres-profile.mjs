// Where the time of one call goes, by timing calls that each do a little more than the last.
import pg from 'pg';
import { GONE } from '../../dist/job/destination.js';
import { fill, withClient } from '../lib/clients.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { compare, printTable, whole } from '../lib/report.mjs';

const cpu = () => Object.values(process.cpuUsage()).reduce((sum, part) => sum + part);

const timing = (calls, call) => async () => {
  const [fromMs, cpuBefore] = [performance.now(), cpu()];
  for (let n = 0; n < calls; n++) await call(n);
  return { all: ((performance.now() - fromMs) * 1000) / calls, node: (cpu() - cpuBefore) / calls };
};

async function profile(url, client) {
  await fill(client, 50_000, (n) => ({ queue: 'bench', input: 'x'.repeat(100), priority: 1 + (n % 10) }));
  const db = new pg.Client(url);
  await db.connect();
  await db.query('CREATE TABLE plain (id serial PRIMARY KEY, input text)');
  const identity = { id: 'bench', leaseMs: 60_000, queues: [{ name: 'bench' }] };
  const session = (await client.core.ready()).openSession(identity, { work() {}, due() {} });
  const input = 'x'.repeat(100);
  let held = [];
  const exchange = (slots) => async () => {
    const plan = { slots, shared: slots, limits: new Map(), tiers: [{ queues: ['bench'], rotate: false }] };
    const { offers } = await session.exchange(
      held.map((lease) => ({ lease, destination: GONE })),
      plan,
    );
    held = offers.get('bench').leases;
  };
  const empty = `CALL fairturn.serve('fairturn', 'exchange', '{"settlements": []}', true, 0, NULL)`;
  const calls = {
    'A query that reads nothing': timing(1000, () => db.query('SELECT $1::text', [input])),
    'An insert into a plain table': timing(1000, () =>
      db.query('INSERT INTO plain (input) VALUES ($1)', [input]),
    ),
    'A call that only takes the lock and waits for the disk': timing(1000, () => db.query(empty)),
    'A lone enqueue': timing(1000, (n) =>
      client.enqueue('Bench', input, { queue: 'bench', priority: 1 + (n % 10) }),
    ),
    'An exchange of 1 job': timing(1000, exchange(1)),
    'An exchange of 100': timing(100, exchange(100)),
  };
  const { of } = await compare(calls);
  session.close();
  await db.end();
  printTable(
    'One call to Postgres, microseconds',
    ['', 'In all', "Node's CPU"],
    Object.keys(calls).map((name) => [name, whole(of(name, 'all')), whole(of(name, 'node'))]),
  );
}

export default function run() {
  return withPostgres(async (server) => {
    const url = await server.fresh();
    await withClient(url, { queues: { bench: { dynamic: true } } }, (client) => profile(url, client));
  });
}
