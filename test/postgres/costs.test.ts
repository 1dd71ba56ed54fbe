// Counts the pages that a call reads, which doesn't depend on the machine.
import { expect, test } from 'vitest';
import { GONE } from '../../dist/job/destination.js';
import { openClient } from '../support/clients.ts';
import { numbered } from '../support/jobs.ts';
import { openConnection, postgresUrl, schemaIn } from '../support/postgres.ts';
import { openSession, planOf } from '../support/sessions.ts';

async function pagesReadBy(db, query) {
  const { rows } = await db.query(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${query}`);
  const [{ Plan: read }] = rows[0]['QUERY PLAN'];
  return read['Shared Hit Blocks'] + read['Shared Read Blocks'];
}

/** What is enqueued beforehand, and before each claim of 50. */
const LOADS = {
  'a backlog': { backlog: numbered('job', 5200), arrivals: [] },
  "a backlog of two tenants' jobs": {
    backlog: [...numbered('a', 2600, { tenant: 'a' }), ...numbered('b', 2600, { tenant: 'b' })],
    arrivals: [],
  },
  'a queue that is kept empty': { backlog: [], arrivals: numbered('job', 50) },
  'a backlog that urgent jobs keep passing': {
    backlog: numbered('job', 3000),
    arrivals: [...numbered('high', 15, { priority: 2 }), ...numbered('middle', 15, { priority: 1 })],
  },
};

test.for(Object.keys(LOADS))(
  "under another session's snapshot, a claim from %s reads no more as jobs go by",
  async (name) => {
    const { backlog, arrivals } = LOADS[name];
    const url = postgresUrl('direct');
    const client = await openClient(url, { queues: { default: { dynamic: true } } });
    await client.enqueueMany('Any', backlog);
    const session = await openSession(client);
    await openConnection(url, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

    let held = [];
    const work = async (claims) => {
      for (let n = 0; n < claims; n++) {
        await client.enqueueMany('Any', arrivals);
        const settlements = held.map((lease) => ({ lease, destination: GONE }));
        held = (await session.exchange(settlements, planOf(50))).offers.get('default').leases;
      }
    };
    /** The first run has the session read the functions. Both are undone. */
    const pagesOfAClaim = async () => {
      await client.enqueueMany('Any', arrivals);
      const plan = { ...planOf(35), limits: undefined };
      const request = JSON.stringify({ plan, worker: 'w', token: 't', claim: 1, leaseMs: 1 });
      const claim = `SELECT answer('exchange', '${request}', true)`;
      const db = await openConnection(url);
      await db.query(`BEGIN; SET LOCAL search_path = ${schemaIn(url)}; SAVEPOINT s; ${claim}; ROLLBACK TO s`);
      // Another test's change to the catalog makes the session read that again.
      let pages = Infinity;
      for (let tries = 0; tries < 5; tries++) {
        pages = Math.min(pages, await pagesReadBy(db, claim));
        await db.query('ROLLBACK TO s');
      }
      await db.query('ROLLBACK');
      await session.exchange([], planOf(50));
      return pages;
    };

    await work(20);
    const early = await pagesOfAClaim();
    await work(80);
    expect(await pagesOfAClaim()).toBeLessThan(early * 1.4);
    expect(held).toHaveLength(50);
  },
);

test('beside an open transaction that has enqueued, a call reads none of what the inbox has held', async () => {
  const url = postgresUrl('direct');
  const client = await openClient(url);
  const session = await openSession(client);
  await client.queues();
  const enqueue = `SELECT count(${schemaIn(url)}.enqueue('Any')) FROM generate_series(1, 2000)`;
  await openConnection(url, 'BEGIN', enqueue);
  const db = await openConnection(url, enqueue, `SET search_path = ${schemaIn(url)}`, 'SELECT inbox_end()');
  await client.queues();
  await expect
    .poll(async () => {
      await session.upkeep.sweep();
      return pagesReadBy(db, 'SELECT inbox_end()');
    })
    .toBeLessThan(20);
});

test('a step of admitting jobs reads no more when ten times as many are in the inbox', async () => {
  const pagesOfAStep = async (jobs) => {
    const url = postgresUrl('direct');
    await (await openClient(url)).queues();
    const db = await openConnection(
      url,
      `SET search_path = ${schemaIn(url)}`,
      `SELECT count(enqueue('Any')) FROM generate_series(1, ${jobs})`,
      'BEGIN; SAVEPOINT s',
    );
    const step = "SELECT answer('admit', to_jsonb(inbox_end()), true)";
    expect((await db.query(step)).rows).toEqual([{ answer: 'false' }]);
    await db.query('ROLLBACK TO s');
    const pages = await pagesReadBy(db, step);
    await db.query('ROLLBACK');
    return pages;
  };
  expect(await pagesOfAStep(20_000)).toBeLessThan((await pagesOfAStep(2000)) * 1.4);
});
