// A session keeps the plans that it made while the tables were nearly empty, and uses them when a backlog comes.
import { defineJob } from 'fairturn';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { admin, newDatabase, openConnection } from '../support/postgres.ts';

/** Each has one row. */
const MAY_BE_READ_WHOLE = ['inbox_floor', 'store_format', 'bell'];
const SIFTS_BY_A_KEY = /\((tenant|"position"|place|has_failed|at_ms|serial) [=<>]/;
const ROOMY = { max: 1000, per: '1s' };

/** Uses most of the store's functions. */
async function exercise(client, url) {
  const child = defineJob({
    name: 'Child',
    retry: 1,
    backoff: () => '1ms',
    run: (n) => (n ? n : Promise.reject(new Error('no'))),
  });
  const parent = defineJob({
    name: 'Parent',
    keep: '1h',
    run: (_, job) =>
      job.children('kids', child, [{ input: 0 }, { input: 1 }], { settled: true }).then(() => 1),
  });
  const queue = client.queue('default');
  for (const settings of [{ dynamic: true }, { tenantConcurrency: 2, tenantRate: ROOMY, budget: ROOMY }]) {
    const transaction = await openConnection(url, 'BEGIN');
    await client.enqueueMany(
      child,
      [{ input: 1 }, { input: 1, tenant: 'b', unique: 'k', uniqueFor: '1ms' }],
      { transaction },
    );
    await transaction.query('COMMIT');
    await queue.configure(settings);
    const ids = await client.enqueueMany(parent, [{ unique: 'k' }, {}, {}], { tenant: 'a', sequence: 's' });
    await client.job(ids[0]).setPriority(1);
    await Promise.all([
      client.job(ids[0]).explain(),
      client.job(ids[1]).explain(),
      queue.tenant('a').stats(),
      queue.peek(),
    ]);
    await client.job(ids[2]).cancel();
    const worker = await client.work({ jobs: [parent, child], keep: '1h' });
    await client.job(ids[1]).result();
    await worker.catchUp();
    await worker.stop();
  }
  for (const state of ['blocked', 'running', 'scheduled', 'dead', 'completed']) await client.jobs({ state });
  await Promise.all([client.history(), client.workers(), client.schedules()]);
  await queue.configure({ tenantConcurrency: null, tenantRate: null, budget: null });
}

function* wideReadsIn(node) {
  const table = node['Relation Name'];
  const isFound = (node['Index Cond'] || node['TID Cond']) && !SIFTS_BY_A_KEY.test(node.Filter ?? '');
  const isWide = table && node['Node Type'].endsWith('Scan') && !isFound;
  if (isWide && !MAY_BE_READ_WHOLE.includes(table) && !table.startsWith('pg_')) yield table;
  for (const below of node.Plans ?? []) yield* wideReadsIn(below);
}

test.for(['empty', 'nearly empty'])(
  'every statement uses the right index, when the statistics say that they are %s',
  async (state) => {
    const { name, ownersUrl: url } = await newDatabase();
    const first = await openClient(url);
    await (state === 'empty' ? first.queues() : exercise(first, url));
    await first.close();
    await openConnection(url, 'VACUUM ANALYZE');
    const explaining = {
      log_min_duration: 0,
      log_nested_statements: 'on',
      log_format: 'json',
      log_level: 'notice',
    };
    await admin(`ALTER DATABASE ${name} SET session_preload_libraries = auto_explain`);
    for (const [setting, value] of Object.entries(explaining))
      await admin(`ALTER DATABASE ${name} SET auto_explain.${setting} = ${value}`);

    const statements = new Set();
    const offenders = new Set();
    const hear = ({ message }) => {
      const { Plan, 'Query Text': text } = JSON.parse(message.slice(message.indexOf('{')));
      statements.add(text);
      for (const table of wideReadsIn(Plan))
        offenders.add(`${table}: ${text.replace(/\s+/g, ' ').slice(0, 150)}`);
    };
    const postgres = new pg.Pool({ connectionString: url })
      .on('connect', (client) => client.on('notice', hear))
      // `end` doesn't wait for its sockets, so dropping the database may still find them.
      .on('error', () => {});
    onTestFinished(() => postgres.end());
    await exercise(await openClient(undefined, { postgres }), url);
    expect(statements.size).toBeGreaterThan(100);
    expect([...offenders]).toEqual([]);
  },
);
