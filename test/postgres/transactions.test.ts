import fc from 'fast-check';
import { connect, defineJob } from 'fairturn';
import { createTestClient } from 'fairturn/testing';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { StoreError } from '../../dist/support/errors.js';
import { drain, openClient, recordingLogger } from '../support/clients.ts';
import { gatedJob, numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { inStore, openConnection, postgresUrl } from '../support/postgres.ts';
import { seeded } from '../support/properties.ts';
import { remainsIn } from '../support/remains.ts';
import { openSession, planOf } from '../support/sessions.ts';
import { redis, sqlite, sqs } from '../support/stores.ts';
import { AWKWARD_TEXTS } from '../support/texts.ts';

/** `begin` opens an application's transaction. */
async function setUp(options = {}, way) {
  const url = postgresUrl(way);
  const client = await openClient(url, options);
  return { url, client, begin: (how = '') => openConnection(url, `BEGIN ${how}`) };
}

const DYNAMIC = { queues: { default: { dynamic: true } } };
const isUsable = async (transaction) => (await transaction.query('SELECT 1 AS one')).rows[0].one === 1;
const hasSettled = (promise) => {
  const settled = vi.fn();
  void promise.then(settled, settled);
  return () => settled.mock.calls.length > 0;
};

describe.each(['direct', 'pooled'])('on a connection that is %s', (way) => {
  test('a job runs if its transaction commits, and never if that rolls back', async () => {
    const { client, begin } = await setUp({}, way);
    const { job, ran } = recordingJob();
    await client.work({ jobs: [job] });
    const [undone, done] = [await begin(), await begin()];
    const lost = await client.enqueue(job, 'rolled back', { transaction: undone });
    await done.query('SAVEPOINT part');
    await client.enqueueMany(job, numbered('in a savepoint', 2), { transaction: done });
    await done.query('ROLLBACK TO part');
    const id = await client.enqueue(job, 'committed', { transaction: done });
    await client.enqueue(job, 'outside');
    await expect.poll(() => ran).toEqual(['outside']);
    expect(await client.job(id).get()).toBeUndefined();

    await undone.query('ROLLBACK');
    await done.query('COMMIT');
    await expect.poll(() => ran).toEqual(['outside', 'committed']);
    expect(await client.job(lost).get()).toBeUndefined();
  });

  test.for(['', 'ISOLATION LEVEL REPEATABLE READ'])(
    'a worker learns of a commit without its slow poll, whenever it went to sleep: BEGIN %s',
    async (how) => {
      const { client, begin } = await setUp({}, way);
      const work = vi.fn();
      const session = await openSession(client, { queues: [{ name: 'default' }] }, { work });
      const claim = async () => (await session.exchange([], planOf(1))).offers.get('default');
      await session.beat({ nowMs: 0, slots: [], activity: new Map(), tallies: [] });
      await expect.poll(() => work.mock.calls.length).toBeGreaterThan(0);

      const asleepFirst = await begin(`${how}; SELECT 1`);
      expect(await claim()).toMatchObject({ leases: [], retryInMs: undefined });
      work.mockClear();
      await client.enqueue('Any', 1, { transaction: asleepFirst });
      await asleepFirst.query('COMMIT');
      await expect.poll(() => work.mock.calls.length).toBeGreaterThan(0);
      expect((await claim()).leases).toHaveLength(1);

      const awakeFirst = await begin(how);
      await client.enqueue('Any', 2, { transaction: awakeFirst });
      expect(await claim()).toMatchObject({ leases: [], retryInMs: 50 });
      await awakeFirst.query('COMMIT');
      expect((await claim()).leases).toHaveLength(1);
      expect((await claim()).retryInMs).toBeUndefined();
    },
  );
});

test('jobs keep their order within a transaction, and after whatever committed before them', async () => {
  const { client, begin } = await setUp();
  const [slow, quick] = [await begin(), await begin()];
  await client.enqueue('Any', 'began first', { transaction: slow });
  await Promise.all([
    ...['a', 'b', 'c'].map((input) => client.enqueue('Any', input, { transaction: quick })),
    client.enqueueMany('Any', numbered('many', 2500), { transaction: quick }),
  ]);
  await quick.query('COMMIT');
  await client.enqueue('Any', 'outside');
  // A sweep must not take the inbox for finished while a row with a lower serial may yet commit.
  await drain(client, { jobs: [], queues: ['other'] });
  await slow.query('COMMIT');
  const many = numbered('many', 2500).map(({ input }) => input);
  expect(await waitingInputs(client)).toEqual(['a', 'b', 'c', ...many, 'outside', 'began first']);
});

test('priorities, turns, delays, expiry and sequences mean what they do outside one', async () => {
  const { url, client, begin } = await setUp(DYNAMIC);
  const transaction = await begin();
  const at = new Date(Date.now() + 3_600_000);
  const [later] = await client.enqueueMany(
    'Any',
    [
      { input: 'later', at, expiresIn: '1m' },
      ...numbered('big', 3, { tenant: 'big' }),
      { input: 'small', tenant: 'small' },
      ...numbered('step', 2, { sequence: 's', priority: -1 }),
      { input: 'urgent', priority: 9 },
    ],
    { transaction },
  );
  await transaction.query('COMMIT');
  expect(await client.job(later).get()).toMatchObject({ dueAt: at, expiresAt: new Date(+at + 60_000) });
  await client.job(later).delete();
  const { job, ran } = recordingJob({ name: 'Any' });
  await drain(client, { jobs: [job] });
  expect(ran).toEqual(['urgent', 'big0', 'small', 'big1', 'big2', 'step0', 'step1']);
  expect([await remainsIn(url), await inStore(url, 'SELECT FROM inbox')]).toEqual([[], []]);
});

test('middleware runs at the call, and may supply the transaction', async () => {
  let current;
  const middleware = [(request, next) => ((request.options.transaction = current), next())];
  const { client, begin } = await setUp({ middleware });
  current = await begin();
  await client.enqueue('Any', 'one');
  await client.enqueueMany('Any', numbered('many', 2));
  expect(await waitingInputs(client)).toEqual([]);
  await current.query('COMMIT');
  expect(await waitingInputs(client)).toEqual(['one', 'many0', 'many1']);
});

test("the session's own search path and type parsers change nothing, and odd text is kept", async () => {
  const { url, client } = await setUp(DYNAMIC);
  const types = { getTypeParser: (oid) => (oid === pg.types.builtins.TEXT ? String : () => 'mangled') };
  const transaction = new pg.Client({ connectionString: url, types });
  await transaction.connect();
  onTestFinished(() => transaction.end());
  await transaction.query(
    "BEGIN; SET LOCAL search_path = ''; SET LOCAL extra_float_digits = -10; SET LOCAL bytea_output = escape",
  );
  const texts = [...AWKWARD_TEXTS, '€'.repeat(256)].filter((text) => text.length <= 256);
  const items = texts.map((text) => ({
    input: { z: text, a: 1 },
    tenant: text,
    unique: `k${text}`,
    priority: 0.1 + 0.2,
  }));
  await client.enqueueMany('Any', items, { transaction });
  expect((await transaction.query('SHOW search_path')).rows).toEqual([{ search_path: '""' }]);
  await transaction.query('COMMIT');
  const jobs = await client.queue('default').peek();
  expect(jobs.map(({ input, tenant, priority }) => [JSON.stringify(input), tenant, priority])).toEqual(
    texts.map((text) => [JSON.stringify({ z: text, a: 1 }), text, 0.1 + 0.2]),
  );
});

describe('a refusal leaves the transaction usable, and stores nothing:', () => {
  test('a priority for a plain queue, however late in a long list', async () => {
    const { client, begin } = await setUp();
    const transaction = await begin();
    const items = [...numbered('fine', 1500), { priority: 1 }];
    for (const enqueue of [
      () => client.enqueueMany('Any', items, { transaction }),
      () => client.enqueue('Any', 1, { transaction, priority: 1 }),
    ])
      await expect(enqueue()).rejects.toMatchObject({ code: 'QUEUE_NOT_DYNAMIC' });
    expect(await isUsable(transaction)).toBe(true);
    await transaction.query('COMMIT');
    expect(await waitingInputs(client)).toEqual([]);
  });

  test('a pool, a replacement, two transactions in one call, and what is no transaction', async () => {
    const { url, client, begin } = await setUp();
    const [transaction, other] = [await begin(), await begin()];
    const pool = new pg.Pool({ connectionString: url });
    for (const [enqueue, message] of [
      [
        () => client.enqueue('Any', 1, { transaction: pool }),
        /is a pool, which would commit the job at once/,
      ],
      [
        () => client.enqueue('Any', 1, { transaction: { password: 'secret' } }),
        /^((?!secret).)*resolves to \{ rows \}\.$/,
      ],
      [() => client.enqueue('Any', 1, { transaction: null }), /must be a pg client/],
      [
        () => client.enqueue('Any', 1, { transaction, unique: 'k', onDuplicate: 'replace' }),
        /after the commit/,
      ],
      [
        () => client.enqueueMany('Any', [{}, { transaction: other }], { transaction }),
        /the same transaction/,
      ],
      [
        () => client.enqueue('Any', 1, { transaction: { query: async () => [] } }),
        /must resolve to \{ rows \}/,
      ],
    ])
      await expect(enqueue()).rejects.toMatchObject({
        code: 'INVALID_OPTION',
        message: expect.stringMatching(message),
      });
    await transaction.query('COMMIT');
    expect(await waitingInputs(client)).toEqual([]);
  });
});

test.for(['at once', 'after its jobs were admitted'])(
  "a statement that the application's driver sends again %s stores each job once",
  async (when) => {
    const { url, client } = await setUp();
    const connection = await openConnection(url);
    const transaction = {
      async query(...statement) {
        await connection.query(...statement);
        if (when !== 'at once') await client.queues();
        return connection.query(...statement);
      },
    };
    await client.enqueue('Any', 0, { transaction });
    const items = [{ input: 1 }, { input: 2, sequence: 's' }, { input: 3, unique: 'k' }, { delay: '1h' }];
    await client.enqueueMany('Any', items, { transaction });
    expect(await waitingInputs(client)).toEqual([0, 1, 2, 3]);
    expect((await client.jobs({ state: 'scheduled' })).jobs).toHaveLength(1);
  },
);

test('a statement that is sent again after its job has ended leaves its key free', async () => {
  const { url, client } = await setUp();
  const connection = await openConnection(url);
  const { job, ran } = recordingJob({ keep: '1h' });
  const query = vi.fn((...statement) => connection.query(...statement));
  await client.enqueue(job, 'first', { unique: 'k', transaction: { query } });
  await drain(client, { jobs: [job] });
  await connection.query(...query.mock.lastCall);
  await client.enqueue(job, 'second', { unique: 'k' });
  await drain(client, { jobs: [job] });
  expect(ran).toEqual(['first', 'second']);
});

test("a transaction that has failed gives Postgres's own error", async () => {
  const { client, begin } = await setUp();
  const transaction = await begin();
  await transaction.query('SELECT 1 / 0').catch(() => {});
  await expect(client.enqueue('Any', 1, { transaction })).rejects.toMatchObject({ code: '25P02' });
});

test('a child cannot have one', async () => {
  const { client, begin } = await setUp();
  const transaction = await begin();
  const parent = defineJob({ name: 'Parent', run: (_, job) => job.child('kid', 'Kid', 1, { transaction }) });
  const id = await client.enqueue(parent);
  await drain(client, { jobs: [parent] });
  expect((await client.job(id).get()).error.message).toContain("a child can't have transaction");
});

describe('a unique key', () => {
  test('gives its holder to a duplicate, without raising it, wherever either was enqueued', async () => {
    const { client, begin } = await setUp(DYNAMIC);
    const transaction = await begin();
    const outside = await client.enqueue('Any', 'outside', { unique: 'a' });
    const items = [{ unique: 'a', priority: 9 }, { unique: 'b', input: 'inside' }, { unique: 'b' }];
    const [again, inside, twice] = await client.enqueueMany('Any', items, { transaction });
    expect([again, twice, await isUsable(transaction)]).toEqual([outside, inside, true]);
    await transaction.query('COMMIT');
    expect(await client.enqueue('Any', 1, { unique: 'b', transaction: await begin() })).toBe(inside);
    expect(await client.enqueue('Any', 1, { unique: 'b' })).toBe(inside);
    expect(await client.queue('default').peek()).toMatchObject([
      { id: outside, priority: 0 },
      { id: inside },
    ]);
  });

  test('stays taken for uniqueFor, also to a snapshot from before it was', async () => {
    const { client, begin } = await setUp();
    const { job, ran } = recordingJob();
    const once = { unique: 'k', uniqueFor: '1h' };
    await client.queues();
    const old = await begin('ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    const first = await begin();
    const id = await client.enqueue(job, 'first', { ...once, transaction: first });
    await first.query('COMMIT');
    await drain(client, { jobs: [job] });
    const late = await begin();
    expect(await client.enqueue(job, 'late', { ...once, transaction: late })).toBe(id);
    await late.query('COMMIT');
    await client.enqueue(job, 'unaware', { ...once, transaction: old });
    await old.query('COMMIT');
    await drain(client, { jobs: [job] });
    expect([ran, await client.enqueue(job, 'outside', once)]).toEqual([['first'], id]);
  });

  test.for(['COMMIT', 'ROLLBACK'])(
    'in an open transaction holds up only its own enqueues, until %s',
    async (ending) => {
      const { client, begin } = await setUp();
      const transaction = await begin();
      const id = await client.enqueue('Any', 'inside', { unique: 'k', transaction });
      const rival = await begin();
      const inRival = client
        .enqueue('Any', 'later', { unique: 'k', transaction: rival })
        .finally(() => rival.query('COMMIT'));
      // These four go to the server in one batch.
      const [before, same, otherKey, after] = [{}, { unique: 'k' }, { unique: 'other' }, {}].map(
        (options, n) => client.enqueue('Any', n === 1 ? 'later' : n, options),
      );
      const settled = [same, inRival].map(hasSettled);
      await Promise.all([before, otherKey, after, client.enqueueMany('Any', numbered('more', 2))]);
      expect(settled.map((has) => has())).toEqual([false, false]);

      await transaction.query(ending);
      const ids = await Promise.all([same, inRival]);
      expect(ids).toEqual(Array(2).fill(ending === 'COMMIT' ? id : ids[0]));
      const keyed = (await waitingInputs(client)).filter((input) => ['inside', 'later'].includes(input));
      expect(keyed).toEqual([ending === 'COMMIT' ? 'inside' : 'later']);
    },
  );

  test.for([{ sequence: 't' }, { unique: 'doc', onDuplicate: 'replace' }])(
    'in an open transaction keeps the items of a list in their sequence, beside one with %j',
    async (apart) => {
      const { client, begin } = await setUp();
      const transaction = await begin();
      await client.enqueue('Record', 0, { unique: 'k', transaction });
      const enqueue = client.enqueueMany('Record', [
        { input: 1, sequence: 's', unique: 'k' },
        { input: 2, sequence: 's' },
        { input: 'apart', ...apart },
        { input: 3, sequence: 's' },
      ]);
      await expect.poll(() => waitingInputs(client)).toEqual(['apart']);
      await transaction.query('ROLLBACK');
      await enqueue;
      const { job, ran } = recordingJob();
      await drain(client, { jobs: [job] });
      expect(ran).toEqual(['apart', 1, 2, 3]);
    },
  );

  test('that stays in an open transaction fails an enqueue at its timeout, and says why', async () => {
    const { url, client, begin } = await setUp();
    await client.enqueue('Any', 1, { unique: 'k', transaction: await begin() });
    const hasty = await openClient(url, { timeout: '2s' });
    await expect(hasty.enqueue('Any', 2, { unique: 'k' })).rejects.toMatchObject({
      stored: 'no',
      message: expect.stringContaining('A transaction that enqueued the same unique key is still open'),
    });
  });

  test('that is sent again once its transaction has ended may be stored, if that call gets no reply', async () => {
    const { client, begin } = await setUp();
    const transaction = await begin();
    await client.enqueue('Any', 'inside', { unique: 'k', transaction });
    const store = await client.core.ready();
    const add = store.add.bind(store);
    vi.spyOn(store, 'add').mockImplementation(async (jobs) => {
      const results = await add(jobs);
      if (!results[0]) throw new StoreError('STORE_UNAVAILABLE', 'No reply.', { maybeApplied: true });
      await transaction.query('ROLLBACK');
      return results;
    });
    await expect(client.enqueue('Any', 'later', { unique: 'k' })).rejects.toMatchObject({ stored: 'maybe' });
    expect(await waitingInputs(client)).toEqual(['later']);
  });

  test('that a transaction has taken over, or was refused, holds up no worker that frees or retakes it', async () => {
    const { client, begin } = await setUp();
    const { job, started, finish, fail } = gatedJob({ retry: 0 });
    const dead = await client.enqueue(job, 'dies', { unique: 'dead' });
    await client.enqueue(job, 'held', { unique: 'held' });
    await client.enqueue(job, 'started', { unique: 'started', uniqueUntil: 'started' });
    await client.work({ jobs: [job] });
    await expect.poll(() => started).toHaveLength(3);
    fail('dies', new Error('no'));
    await expect.poll(async () => (await client.job(dead).get()).state).toBe('dead');

    const transaction = await begin();
    const keys = ['dead', 'held', 'started'].map((unique) => ({ unique, input: `new ${unique}` }));
    await client.enqueueMany(job, keys, { transaction });
    finish('held');
    finish('started');
    await client.job(dead).retry();
    await expect
      .poll(async () => [started.length, (await client.queue('default').stats()).running])
      .toEqual([4, 1]);
    await transaction.query('COMMIT');
    await expect.poll(() => started.slice(4)).toEqual(['new dead', 'new started']);
  });

  test("passes on Postgres's serialization failure, for a holder that the snapshot can't see", async () => {
    const { client, begin } = await setUp();
    await client.queues();
    const transaction = await begin('ISOLATION LEVEL SERIALIZABLE; SELECT 1');
    await client.enqueue('Any', 1, { unique: 'k' });
    await expect(client.enqueue('Any', 2, { unique: 'k', transaction })).rejects.toMatchObject({
      code: '40001',
    });
  });

  test('can be taken by the ten thousand in one transaction', async () => {
    const { client, begin } = await setUp();
    const transaction = await begin();
    const items = numbered('key', 10_000).map(({ input }) => ({ unique: input }));
    const ids = await client.enqueueMany('Any', items, { transaction });
    expect(new Set(ids).size).toBe(10_000);
  });
});

test("with the application's pool full of transactions, each still enqueues, and the pool stays open", async () => {
  const url = new URL(postgresUrl());
  const pool = new pg.Pool({ connectionString: url.href, max: 2 });
  onTestFinished(() => pool.end());
  const transactions = [await pool.connect(), await pool.connect()];
  const client = await connect({ postgres: pool, schema: url.searchParams.get('schema'), ...DYNAMIC });
  expect(client.url).toBe(url.href.replace(/:[^:/]*@/, '@'));
  for (const [priority, transaction] of transactions.entries()) {
    await transaction.query('BEGIN');
    await client.enqueue('Any', priority, { transaction, priority });
  }
  for (const transaction of transactions) await transaction.query('COMMIT').then(() => transaction.release());

  const taken = vi.fn();
  pool.on('acquire', taken);
  const { job, ran } = recordingJob({ name: 'Any' });
  await drain(client, { jobs: [job] });
  await client.close();
  expect([ran, taken.mock.calls.length > 0, pool.listenerCount('error')]).toEqual([[1, 0], true, 0]);
  expect(await isUsable(pool)).toBe(true);
});

test('a pool that allows any number of listeners still does', async () => {
  const postgres = new pg.Pool({ connectionString: postgresUrl() }).setMaxListeners(0);
  onTestFinished(() => postgres.end());
  await openClient(undefined, { postgres });
  expect(postgres.getMaxListeners()).toBe(0);
});

test('whatever the order of the commits, and however often the floor of the inbox rises, every job is admitted', async () => {
  const { url, client } = await setUp();
  const session = await openSession(client);
  const senders = await Promise.all(
    [0, 1, 2].map(async () => ({ db: await openConnection(url, 'BEGIN'), open: 0 })),
  );
  const steps = fc.sample(
    fc.tuple(fc.nat(2), fc.constantFrom('add', 'add', 'sweep', 'sweep', 'COMMIT', 'ROLLBACK')),
    seeded(400),
  );
  let committed = 0;
  for (const [index, step] of steps) {
    const sender = senders[index];
    if (step === 'sweep') await session.upkeep.sweep();
    else if (step === 'add') await client.enqueue('Any', sender.open++, { transaction: sender.db });
    else {
      await sender.db.query(`${step} AND CHAIN`);
      if (step === 'COMMIT') committed += sender.open;
      sender.open = 0;
      if (index > 0) expect((await client.queue('default').stats()).waiting).toBe(committed);
    }
  }
  expect([(await client.queue('default').stats()).waiting, committed > 30]).toEqual([committed, true]);
});

test("a worker on a pool whose password is a function works, and says what it can't do", async () => {
  const url = new URL(postgresUrl());
  const { hostname: host, port } = url;
  const postgres = new pg.Pool({ host, port, user: 'postgres', password: async () => 'secret' });
  onTestFinished(() => postgres.end());
  const logger = recordingLogger();
  const client = await openClient(undefined, { postgres, schema: url.searchParams.get('schema'), logger });
  const { job, ran } = recordingJob();
  await client.enqueue(job, 1);
  await drain(client, { jobs: [job] });
  const warnings = logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message);
  expect([ran, warnings]).toEqual([[1], [expect.stringMatching(/^The pool's options have a function/)]]);
});

test.for([sqlite, redis, sqs])('$name refuses a transaction by name', async (store) => {
  const client = await openClient(await store.create());
  const transaction = { query: vi.fn() };
  for (const enqueue of [
    client.enqueue('Any', 1, { transaction }),
    client.enqueueMany('Any', [{}], { transaction }),
  ])
    await expect(enqueue).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      message: expect.stringMatching(/does not support transaction.*Enqueue after the commit/),
    });
  expect(transaction.query).not.toHaveBeenCalled();
});

test('the testing kit takes one, and stores its jobs at once', async () => {
  const kit = await createTestClient();
  onTestFinished(() => kit.close());
  const transaction = { query: vi.fn() };
  const id = await kit.enqueue('Any', 1, { transaction, unique: 'k' });
  expect(await kit.enqueue('Any', 2, { transaction, unique: 'k' })).toBe(id);
  await expect(kit.enqueue('Any', 3, { transaction, priority: 1 })).rejects.toMatchObject({
    code: 'QUEUE_NOT_DYNAMIC',
  });
  expect([await waitingInputs(kit), transaction.query.mock.calls]).toEqual([[1], []]);
});
