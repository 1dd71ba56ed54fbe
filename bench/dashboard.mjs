// What the dashboard costs: its pages with a million waiting jobs against a thousand, and a worker's pace with
// it open against closed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect, defineJob } from '../dist/index.js';
import { timeDrain, withAgents } from './lib/agents.mjs';
import { withRedis } from './lib/redis.mjs';
import { compare, median, printTable, times, whole } from './lib/report.mjs';
import { withSqlite } from './lib/scratch.mjs';

const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const [FEW, MANY] = [1000, 1_000_000];
const LOADS = 21;
const DRAINED = 50_000;
/** As often as an open page updates. */
const UPDATE_MS = 2000;
const OPEN_TABS = ['', '?page=queue&queue=bench'];

const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** Runs `use` with the address of `fairturn web`, in a process of its own. */
async function withDashboard({ url }, use) {
  const args = [CLI, 'web', '--url', url, '--port', '0'];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    const [line] = await once(child.stdout, 'data');
    return await use(/http:\S+/.exec(line)[0]);
  } finally {
    child.kill();
  }
}

async function timeLoad(url) {
  const from = performance.now();
  const response = await fetch(url);
  await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return performance.now() - from;
}

async function addWaiting(client, queue, count, optionsFor) {
  let ids;
  for (let first = 0; first < count; first += 500) {
    const items = Array.from({ length: 500 }, (_, index) => ({
      queue,
      input: { n: first + index, padding: 'x'.repeat(80) },
      ...optionsFor(first + index),
    }));
    ids = await client.enqueueMany('Bench', items);
  }
  return ids.at(-1);
}

async function addSetAside(client) {
  const fail = (name, retry) =>
    defineJob({ name, retry, backoff: () => '1d', run: (n) => Promise.reject(new Error(`Fault ${n % 5}`)) });
  const jobs = [fail('Dies', 0), fail('Retries', 1)];
  const items = Array.from({ length: 100 }, (_, input) => ({ input }));
  for (const job of jobs) await client.enqueueMany(job, items);
  await client.enqueueMany(
    'Later',
    items.map((item) => ({ ...item, delay: '1d' })),
  );
  await (await client.work({ jobs, untilEmpty: true })).stopped;
}

/** Half of the jobs wait in a dynamic queue and half in a plain one. Resolves to the pages to time. */
async function fill({ url }, count) {
  const client = await connect({ url, logger: quiet, queues: { bench: { dynamic: true } } });
  await addSetAside(client);
  const late = await addWaiting(client, 'bench', count / 2, (n) => ({ tenant: `tenant-${n % 50}` }));
  await addWaiting(client, 'plain', count / 2, () => ({}));
  const [{ id: listed }] = await client.queue('plain').peek({ limit: 1, offset: 20 });
  await client.close();
  return {
    Overview: '',
    'Dynamic queue': '?page=queue&queue=bench',
    'Plain queue': '?page=queue&queue=plain',
    'Job at the back of the dynamic queue': `?page=job&job=${late}`,
    'Job linked from the plain queue': `?page=job&job=${listed}&queue=plain&offset=20`,
    'The same job, searched for by id': `?page=job&job=${listed}&search=all`,
    Scheduled: '?page=scheduled',
    Retrying: '?page=retrying',
    Dead: '?page=dead',
    Workers: '?page=workers',
    Schedules: '?page=schedules',
  };
}

async function pageTimes(small, large) {
  const pages = [await fill(small, FEW), await fill(large, MANY)];
  return withDashboard(small, (smallUrl) =>
    withDashboard(large, async (largeUrl) => {
      const rows = [];
      for (const name of Object.keys(pages[0])) {
        const [few, many] = [[], []];
        for (let load = 0; load < LOADS; load++) {
          few.push(await timeLoad(smallUrl + pages[0][name]));
          many.push(await timeLoad(largeUrl + pages[1][name]));
        }
        rows.push([name, median(few).toFixed(1), median(many).toFixed(1), times(median(many) / median(few))]);
      }
      return rows;
    }),
  );
}

/** The worker's jobs go in front of the backlog, and are topped up before each run. */
async function drainCost(store, agent, dashboardUrl) {
  let first = MANY;
  const updates = [];
  const drain = (tabs) => async () => {
    await agent.ask('fill', { count: DRAINED, first });
    first += DRAINED;
    const closing = new AbortController();
    const watchers = tabs.map(async (tab) => {
      while (!closing.signal.aborted) {
        updates.push(await timeLoad(dashboardUrl + tab));
        await sleep(UPDATE_MS, undefined, { signal: closing.signal }).catch(() => {});
      }
    });
    const result = await timeDrain([agent], { concurrency: 100, count: DRAINED });
    closing.abort();
    await Promise.all(watchers);
    return result;
  };
  await agent.ask('open', { url: store.url });
  const { of, ratio } = await compare({ closed: drain([]), open: drain(OPEN_TABS) }, 5);
  await agent.ask('close');
  const rates = ['closed', 'open'].map((name) => whole(of(name, 'rate')));
  return [...rates, times(ratio('open', 'closed', 'rate')), median(updates).toFixed(1)];
}

export default async function run() {
  const drains = [];
  for (const [name, withStore] of Object.entries({ Redis: withRedis, SQLite: withSqlite })) {
    await withStore(async (large) => {
      printTable(
        `Dashboard pages on ${name}, in ms: the median of ${LOADS} loads`,
        ['', `${whole(FEW)} waiting`, `${whole(MANY)} waiting`, 'ratio'],
        await withStore((small) => pageTimes(small, large)),
      );
      const cost = await withAgents(['fairturn'], (agent) =>
        withDashboard(large, (url) => drainCost(large, agent, url)),
      );
      drains.push([name, ...cost]);
    });
  }
  printTable(
    "A draining worker, in jobs a second, with the overview and its queue's page updating",
    ['', 'closed', 'open', 'ratio', 'ms an update'],
    drains,
  );
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await run();
