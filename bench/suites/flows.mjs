import { defineJob } from '../../dist/index.js';
import { Database } from '../../dist/store/sqlite/database.js';
import { withAgents } from '../lib/agents.mjs';
import { millisecondsOf, withClient } from '../lib/clients.mjs';
import { withRedis } from '../lib/redis.mjs';
import { compare, printTable, times, whole } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const STORES = { Redis: withRedis, SQLite: withSqlite };
const DYNAMIC = { queues: { parents: { dynamic: true }, children: { dynamic: true } } };

async function againstBullmq(own, peer, { url, redis }) {
  const rows = [];
  for (const [label, settings] of Object.entries({
    'A plain queue': { dynamic: false },
    'A dynamic queue': {},
  })) {
    const measure = (agent) => async () => {
      await redis.flushall();
      await agent.ask('open', { url, settings });
      const result = await agent.ask('flows', { count: 100, width: 100, concurrency: 100 });
      await agent.ask('close');
      return result;
    };
    const { of, ratio } = await compare({ own: measure(own), peer: measure(peer) }, 5);
    rows.push([
      label,
      whole(of('own', 'rate')),
      whole(of('peer', 'rate')),
      times(ratio('own', 'peer', 'rate')),
    ]);
  }
  printTable(
    '100 flows of 100 children on Redis, children a second',
    ['', 'fairturn', 'BullMQ', 'ratio'],
    rows,
  );
}

/** The longest that one script or transaction holds the store during `work`, in milliseconds. */
async function longestCall({ redis }, work) {
  if (redis) {
    await redis.config('SET', 'slowlog-log-slower-than', 2000, 'slowlog-max-len', 100_000);
    await redis.slowlog('RESET');
    await work();
    return Math.max(0, ...(await redis.slowlog('GET', -1)).map(([, , microseconds]) => microseconds / 1000));
  }
  const { run } = Object.getOwnPropertyDescriptors(Database.prototype);
  let [longest, from] = [0, 0];
  Database.prototype.run = function (sql, ...values) {
    if (sql.startsWith('BEGIN')) from = performance.now();
    const changes = run.value.call(this, sql, ...values);
    if (sql === 'COMMIT') longest = Math.max(longest, performance.now() - from);
    return changes;
  };
  await work().finally(() => Object.defineProperty(Database.prototype, 'run', run));
  return longest;
}

/** One parent is run to its end, and another is given a new priority and then cancelled. Each phase is timed. */
async function fanOut(client, size) {
  const child = defineJob({ name: 'Child', queue: 'children', run: (n) => n });
  const items = Array.from({ length: size }, (_, input) => ({ input }));
  const run = async (_, job) =>
    (await job.children('all', child, items)).filter((n, index) => n === index).length;
  const parent = defineJob({ name: 'Parent', queue: 'parents', keep: '1m', run });
  const drain = async (queues) =>
    (await client.work({ jobs: [parent, child], queues, concurrency: 100, untilEmpty: true })).stopped;
  const start = async () => client.job(await client.enqueue(parent, undefined, { tenant: 'large' }));

  const first = await start();
  const create = await millisecondsOf(() => drain(['parents']));
  await client.enqueue(child, 0, { tenant: 'small' });
  const next = await client.queue('children').peek({ limit: 3 });
  if (!next.some(({ tenant }) => tenant === 'small'))
    throw new Error("The other tenant's job is not among the next three");
  const finish = await millisecondsOf(() => drain(['parents', 'children']));
  if ((await first.result()) !== size) throw new Error('The parent was given wrong results');

  const second = await start();
  await drain(['parents']);
  const move = await millisecondsOf(() => second.setPriority(5));
  const cancel = await millisecondsOf(() => second.cancel());
  if ((await client.queue('children').stats()).waiting > 0)
    throw new Error('Some children were not cancelled');
  return { create, finish, move, cancel };
}

async function atScale(title, withStore) {
  const measure = (size) => () =>
    withStore(async (store) => {
      let phases;
      const work = () =>
        withClient(store.url, DYNAMIC, async (client) => void (phases = await fanOut(client, size)));
      const longest = await longestCall(store, work);
      return { ...phases, longest };
    });
  const { of, ratio } = await compare({ large: measure(100_000), small: measure(10_000) });
  const cell = (phase) =>
    `${(of('large', phase) / 1000).toFixed(1)} s, ${ratio('large', 'small', phase).toFixed(1)}×`;
  return [title, ...['create', 'finish', 'move', 'cancel'].map(cell), whole(of('large', 'longest'))];
}

async function heapOfParents(title, { url }) {
  const heaps = await withAgents(['fairturn'], async (agent) => {
    await agent.ask('open', { url });
    return agent.ask('heapWithParents', { step: 1000, steps: 10 });
  });
  return [title, ...[heaps[0], heaps[4], heaps[9]].map((bytes) => (bytes / 1e6).toFixed(1))];
}

export default async function run() {
  await withAgents(['fairturn', 'bullmq'], (own, peer) =>
    withRedis((store) => againstBullmq(own, peer, store)),
  );

  const [heaps, scales] = [[], []];
  for (const [title, withStore] of Object.entries(STORES))
    heaps.push(await withStore((store) => heapOfParents(title, store)));
  printTable("A worker's heap with parents waiting, MB", ['', '1,000', '5,000', '10,000'], heaps);
  for (const [title, withStore] of Object.entries(STORES)) scales.push(await atScale(title, withStore));
  const header = ['', 'create', 'run and resume', 'setPriority', 'cancel', 'longest call, ms'];
  printTable('100,000 children of one parent, and the ratio to 10,000', header, scales);
}
