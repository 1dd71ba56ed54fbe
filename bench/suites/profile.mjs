// Where the time goes in the cases that gain least on a peer. Sampling slows them a little.
import { timeDrain, withAgents } from '../lib/agents.mjs';
import { cpuMicroseconds, withRedis } from '../lib/redis.mjs';
import { printTable } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const drain = (concurrency) => (agent, count) => timeDrain([agent], { concurrency, count });
const enqueue = (atOnce) => (agent, count) => agent.ask('enqueue', { count, atOnce });

const CASES = [
  { title: 'Redis: drain at 1', withStore: withRedis, count: 20_000, backlog: 20_000, act: drain(1) },
  { title: 'Redis: drain at 10', withStore: withRedis, count: 60_000, backlog: 60_000, act: drain(10) },
  { title: 'Redis: enqueue one at a time', withStore: withRedis, count: 20_000, act: enqueue(1) },
  { title: 'Redis: enqueue in bulk', withStore: withRedis, count: 100_000, act: enqueue() },
  {
    title: 'SQLite: drain 30,000 at 100',
    withStore: withSqlite,
    count: 30_000,
    backlog: 30_000,
    act: drain(100),
  },
  {
    title: 'SQLite: the same, of a million',
    withStore: withSqlite,
    count: 30_000,
    backlog: 1e6,
    act: drain(100),
  },
];

/** Redis's processor time, split into the commands that scripts call, the Lua around them, and the rest. */
async function redisTime(redis, cpuBefore) {
  const total = (await cpuMicroseconds(redis)) - cpuBefore;
  const stats = [...(await redis.info('commandstats')).matchAll(/^cmdstat_(\S+?):calls=\d+,usec=(\d+)/gm)];
  const sum = (rows) => rows.reduce((all, [, , microseconds]) => all + Number(microseconds), 0);
  const scripts = sum(stats.filter(([, name]) => name.startsWith('eval')));
  const commands = sum(stats) - scripts;
  return [commands, scripts - commands, total - scripts];
}

async function profile(agent, { url, redis }, { count, backlog, act }) {
  await agent.ask('open', { url });
  if (backlog) await agent.ask('fill', { count: backlog });
  await agent.ask('startProfile');
  await redis?.config('RESETSTAT');
  const cpuBefore = redis && (await cpuMicroseconds(redis));
  await act(agent, count);
  const inRedis = redis ? await redisTime(redis, cpuBefore) : [];
  const inNode = Object.values(await agent.ask('stopProfile'));
  await agent.ask('close');
  return [...inNode, ...inRedis].map((microseconds) => (microseconds / count).toFixed(1));
}

export default function run() {
  return withAgents(['fairturn'], async (agent) => {
    const header = ['', 'fairturn', 'driver', 'Node', 'waiting', 'Redis: commands', 'Lua', 'I/O'];
    const rows = [];
    for (const { title, withStore, ...options } of CASES) {
      const once = () => withStore((store) => profile(agent, store, options));
      await once();
      const cells = [title, ...(await once())];
      rows.push(header.map((_, index) => cells[index] ?? ''));
    }
    printTable('Microseconds for each job', header, rows);
  });
}
