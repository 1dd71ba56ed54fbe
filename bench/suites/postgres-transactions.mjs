import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { connect } from '../../dist/index.js';
import { timeDrain, withAgents } from '../lib/agents.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { compare, percentile, printTable, times, whole } from '../lib/report.mjs';

const STARTS = 200;

/** An application with one connection, on which `enqueue` adds its jobs. */
async function application(url) {
  const [client, transaction] = [await connect({ url }), new pg.Client(url)];
  await transaction.connect();
  return {
    run: (text) => transaction.query(text),
    enqueue: (input, options) => client.enqueue('Bench', input, { ...options, queue: 'bench', transaction }),
    close: () => Promise.all([client.close(), transaction.end()]),
  };
}

/** From just before each commit to the start of its job, on a worker that is idle. */
async function waits(url, worker) {
  await worker.ask('open', { url });
  const app = await application(url);
  const reached = worker.reached();
  await worker.ask('work', { concurrency: 10, until: STARTS });
  await sleep(500);
  for (let n = 0; n < STARTS; n++) {
    // The time that is sent has to be chosen before the enqueue, so the commit waits for it.
    const sentAt = Number(process.hrtime.bigint() / 1000n) + 40_000;
    await app.run('BEGIN');
    await app.enqueue({ n, sentAt });
    await sleep(Math.max(0, (sentAt - Number(process.hrtime.bigint() / 1000n)) / 1000));
    await app.run('COMMIT');
    await sleep(n % 37);
  }
  await reached;
  const { waits } = await worker.ask('stop');
  await Promise.all([app.close(), worker.ask('close')]);
  return [0.5, 0.99, 1].map((fraction) => (percentile(waits, fraction) / 1000).toFixed(1));
}

/** Each starts something that could hold others up, and gives the function that ends it. */
const BESIDE = {
  nothing: async () => () => {},

  async 'a transaction that has enqueued, with a key'(url) {
    const app = await application(url);
    await app.run('BEGIN');
    await app.enqueue({ n: -1 }, { unique: 'held' });
    return () => app.close();
  },

  async 'a worker that is frozen at work'(url, other) {
    await other.ask('open', { url });
    await other.ask('work', { concurrency: 10 });
    await sleep(100 + Math.random() * 100);
    other.signal('SIGSTOP');
    return async () => {
      other.signal('SIGCONT');
      await other.ask('stop');
      await other.ask('close');
    };
  },
};

async function pace(server, agent, other, begin) {
  const url = await server.fresh();
  await agent.ask('open', { url });
  await agent.ask('fill', { count: 20_000 });
  const end = await begin(url, other);
  const { rate: enqueue } = await agent.ask('enqueue', { count: 1500, atOnce: 1, first: 20_000 });
  const { rate: drain } = await timeDrain([agent], { concurrency: 10, count: 12_000 });
  await end();
  await agent.ask('close');
  return { enqueue, drain };
}

export default function run() {
  return withPostgres((server) =>
    withAgents(['fairturn', 'fairturn'], async (agent, other) => {
      printTable(
        'From a commit to the start of its job, ms',
        ['', 'Median', '99th percentile', 'Longest'],
        [
          ['Directly', ...(await waits(await server.fresh(), agent))],
          ['Through PgBouncer', ...(await server.pooled((url) => waits(url, agent)))],
        ],
      );
      const contenders = Object.entries(BESIDE).map(([name, begin]) => [
        name,
        () => pace(server, agent, other, begin),
      ]);
      const { of, ratio } = await compare(Object.fromEntries(contenders));
      const cell = (name, field) => `${whole(of(name, field))} (${times(ratio(name, 'nothing', field))})`;
      printTable(
        'Jobs a second, beside',
        ['', 'Enqueue alone', 'Drain at 10'],
        contenders.map(([name]) => [name, cell(name, 'enqueue'), cell(name, 'drain')]),
      );
    }),
  );
}
