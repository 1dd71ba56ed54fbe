import pg from 'pg';
import { timeDrain, withAgents } from '../lib/agents.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { compare, printTable, times, whole } from '../lib/report.mjs';

const SYSTEMS = ['fairturn', 'bullmq-postgres', 'pg-boss', 'graphile-worker'];
const NAMES = ['fairturn', 'BullMQ', 'pg-boss', 'Graphile Worker'];
const BACKLOG = 40_000;

/** How many jobs are timed: the peers get fewer, so that each system runs for about as long. */
const ENQUEUES = [
  { title: 'Enqueue alone', ours: 2000, theirs: 1500, atOnce: 1 },
  { title: 'Enqueue, 100 at once', ours: 30_000, theirs: 2000, atOnce: 100 },
  { title: 'Enqueue in bulk', ours: 40_000, theirs: 20_000 },
];
const DRAINS = [
  { title: 'Drain at 1', ours: 2000, theirs: 1000, concurrency: 1 },
  { title: 'Drain at 10', ours: 20_000, theirs: 3000, concurrency: 10 },
  { title: 'Drain at 100', ours: 38_000, theirs: 4000, concurrency: 100 },
];

/** Runs `use` with the agent on a new database. A `backlog` is vacuumed and analysed, as it soon would be. */
async function onFresh(server, agent, { backlog, ...shape }, use) {
  const url = await server.fresh();
  await agent.ask('open', { url });
  if (backlog) {
    await agent.ask('fill', { count: backlog, ...shape });
    await server.sql('VACUUM ANALYZE');
  }
  await server.sql('CHECKPOINT');
  const result = await use(url);
  await agent.ask('close');
  return result;
}

async function againstPeers(server, agents) {
  const rows = [];
  for (const { title, ours, theirs, ...options } of [...ENQUEUES, ...DRAINS]) {
    const measure = (agent, count) =>
      options.concurrency
        ? onFresh(server, agent, { backlog: BACKLOG }, () => timeDrain([agent], { ...options, count }))
        : onFresh(server, agent, {}, () => agent.ask('enqueue', { ...options, count }));
    const contenders = agents.map((agent, at) => [NAMES[at], () => measure(agent, at === 0 ? ours : theirs)]);
    const { of, ratio } = await compare(Object.fromEntries(contenders));
    const [, ...ratios] = NAMES.map((name) => ratio('fairturn', name, 'rate'));
    rows.push([
      title,
      ...NAMES.map((name) => whole(of(name, 'rate'))),
      times(ratios[0]),
      times(Math.min(...ratios.slice(1))),
    ]);
  }
  const header = ['', ...NAMES, 'To BullMQ', 'To the better of the others'];
  printTable(`On PostgreSQL ${server.version}, jobs a second`, header, rows);
}

/** One worker drains at 10, and another session takes a snapshot once the first stretch has been timed. */
function underSnapshot(server, agent, shape) {
  const [stretch, passed] = [10_000, 50_000];
  return onFresh(server, agent, { backlog: passed + 3 * stretch, ...shape }, async (url) => {
    const drain = (count) => timeDrain([agent], { concurrency: 10, count });
    const before = await drain(stretch);
    const report = new pg.Client(url);
    await report.connect();
    await report.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    await drain(passed);
    const after = await drain(stretch);
    await report.end();
    return { before: before.rate, after: after.rate, kept: after.rate / before.rate };
  });
}

async function asThingsGrow(server, agent) {
  const drainOf = (backlog) => () =>
    onFresh(server, agent, { backlog }, () => timeDrain([agent], { concurrency: 10, count: 30_000 }));
  const size = await compare({ small: drainOf(BACKLOG), large: drainOf(1_000_000) });
  const held = await compare({
    plain: () => underSnapshot(server, agent, {}),
    tenants: () => underSnapshot(server, agent, { tenants: 10 }),
  });
  const heldRow = (title, name) => [
    title,
    whole(held.of(name, 'before')),
    whole(held.of(name, 'after')),
    times(held.of(name, 'kept')),
  ];
  printTable(
    'Drain at 10, jobs a second',
    ['', 'Before', 'After', 'After to before'],
    [
      heldRow("50,000 jobs under another session's snapshot", 'plain'),
      heldRow('The same, with 10 tenants', 'tenants'),
      [
        'From 40,000 waiting to a million',
        whole(size.of('small', 'rate')),
        whole(size.of('large', 'rate')),
        times(size.ratio('large', 'small', 'rate')),
      ],
    ],
  );
}

export default function run() {
  return withPostgres((server) =>
    withAgents(SYSTEMS, async (...agents) => {
      await againstPeers(server, agents);
      await asThingsGrow(server, agents[0]);
    }),
  );
}
