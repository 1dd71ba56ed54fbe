import { once } from 'node:events';
import { createServer } from 'node:net';
import { defineJob, strictPriority } from 'fairturn';
import pg from 'pg';
import { describe } from 'vitest';
import { PgBouncer, sql } from '../chaos/postgres.mjs';
import { gatedJob, recordingJob } from '../support/jobs.ts';
import { inStore } from '../support/postgres.ts';
import { itemsOf, range, test, timed, until } from './rig.ts';

const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
const statsOf = (client, queue = 'default') => client.queue(queue).stats();

describe.concurrent('Postgres', () => {
  test('crashed in mid-run: no enqueue that resolved is lost, and no job runs twice', async ({
    rig,
    expect,
  }) => {
    // Left to itself, this server would write its log only every ten seconds.
    const server = await rig.postgres({ wal_writer_delay: '10s', synchronous_commit: 'off' });
    const client = await rig.client(server.url, { timeout: '40s' });
    const { job, ran } = recordingJob();
    const { heard } = await rig.worker(client, { jobs: [job] });
    let crashing;
    for (const n of range(300)) {
      await client.enqueue(job, n);
      if (n % 100 === 50) crashing = Promise.resolve(crashing).then(() => server.restart());
    }
    await crashing;
    await until(() => heard.completed.length >= 300);
    expect(sorted(ran)).toEqual(range(300));
    expect(await statsOf(client)).toMatchObject({ waiting: 0, running: 0 });
  });

  test('a replica is refused, and is used once it is promoted', async ({ rig, expect }) => {
    const primary = await rig.postgres();
    await (await rig.client(primary.url)).enqueue('Record', 'before');
    const replica = await primary.replica();
    try {
      const { value: error } = await timed((await rig.client(replica.url, { timeout: '2s' })).enqueue('Any'));
      expect(error).toMatchObject({
        stored: 'no',
        message: expect.stringMatching(/is a replica.*point the URL at the primary/),
      });
      const { job, ran } = recordingJob();
      const client = await rig.client(replica.url);
      await rig.worker(client, { jobs: [job] });
      await primary.kill();
      await replica.sql('SELECT pg_promote()');
      await client.enqueue(job, 'after');
      await until(() => ran.length === 2);
      expect(ran).toEqual(['before', 'after']);
    } finally {
      await replica.remove();
    }
  });

  test.for(['a URL', "the application's pool", 'PgBouncer'])(
    'with every backend killed, a process that uses %s lives, and hears of new jobs again',
    async (way, { rig, expect }) => {
      const server = await rig.postgres();
      const pooler = way === 'PgBouncer' && (await PgBouncer.start(server.port));
      const postgres = way.endsWith('pool') ? new pg.Pool({ connectionString: server.url }) : undefined;
      try {
        const client = await rig.client((pooler || server).url, { postgres });
        const { job, started, finish } = gatedJob();
        const worker = await rig.worker(client, { jobs: [job], concurrency: 50 });
        await client.enqueueMany(job, itemsOf(range(40)));
        await until(() => started.length === 40);
        const others =
          "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
        expect((await server.sql(`SELECT pg_terminate_backend(pid) ${others}`)).length).toBeLessThanOrEqual(
          8,
        );
        await client.enqueue(job, 40);
        await until(() => started.length === 41);
        for (const n of range(41)) finish(n);
        await until(() => worker.heard.completed.length === 41);
        expect(started).toEqual(range(41));
        await client.close();
      } finally {
        await Promise.all([postgres?.on('error', () => {}).end(), pooler && pooler.remove()]);
      }
    },
  );

  test('a session that is ended as soon as it is ready does not end the process', async ({ rig, expect }) => {
    const message = (type, body) => `${type}\0\0\0${String.fromCharCode(body.length + 4)}${body}`;
    const readyAndEnded =
      message('R', '\0\0\0\0') + message('Z', 'I') + message('E', 'SFATAL\0C57P01\0Mterminating\0\0');
    const server = createServer((socket) =>
      socket.on('error', () => {}).once('data', () => socket.end(readyAndEnded)),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const worker = rig.workerProcess(`postgres://app@127.0.0.1:${server.address().port}/shop`);
    await Promise.race([until(() => worker.notes('error').length > 0), worker.exited]);
    server.close();
    expect(worker.notes('error')).toMatchObject([{ code: 'STORE_UNAVAILABLE' }]);
  });

  test('eight workers that list the queues in different orders never deadlock', async ({ rig, expect }) => {
    const server = await rig.postgres({ deadlock_timeout: '10ms' });
    // Forty calls queue for one lock, and how soon each gets it depends on the machine.
    const timeout = '80s';
    const queues = ['a', 'b', 'c', 'd'];
    const settings = { dynamic: true, concurrency: 20, tenantConcurrency: 8 };
    const producer = await rig.client(server.url, {
      timeout,
      queues: Object.fromEntries(queues.map((name) => [name, settings])),
    });
    const child = defineJob({ name: 'Child', run: (n) => n });
    // A child's ending reaches into its parent's queue, and a sequence's into its own.
    const parent = defineJob({
      name: 'Parent',
      run: (n, job) => job.child('kid', child, n, { queue: queues[(n + 1) % 4] }),
    });
    const workers = [];
    for (const n of range(8)) {
      const order = [...queues.slice(n % 4), ...queues.slice(0, n % 4)];
      const options = {
        jobs: [parent, child],
        queues: n < 4 ? order : order.reverse(),
        ...(n % 2 && { strategy: strictPriority }),
      };
      workers.push(await rig.worker(await rig.client(server.url, { timeout }), options));
    }
    const items = range(400).map((n) => ({
      input: n,
      queue: queues[n % 4],
      tenant: `t${n % 3}`,
      sequence: `s${n % 50}`,
      unique: `${n}`,
    }));
    await Promise.all(
      range(4).map((part) => producer.enqueueMany(parent, items.slice(part * 100, part * 100 + 100))),
    );
    await until(() => workers.flatMap(({ heard }) => heard.completed).length === 800);
    expect(workers.flatMap(({ heard }) => heard.error)).toEqual([]);
    expect(server.log).not.toContain('deadlock');
  });

  test('a worker that freezes at any moment holds up nobody', async ({ rig, expect }) => {
    const url = await rig.store('Postgres');
    const client = await rig.client(url);
    await client.enqueueMany('Task', itemsOf(range(20_000).map((name) => ({ name }))));
    const frozen = rig.workerProcess(url, { concurrency: 1 });
    const { job, ran } = recordingJob({ queue: 'other' });
    await rig.worker(client, { jobs: [job] });
    for (const n of range(40)) {
      const ended = frozen.notes('end').length;
      await until(() => frozen.notes('end').length > ended);
      frozen.kill('SIGSTOP');
      await client.enqueue(job, n);
      await until(() => ran.length > n);
      frozen.kill('SIGCONT');
    }
    expect(ran).toEqual(range(40));
  });

  test('nor does one that stops reading a large reply', async ({ rig, expect }) => {
    const { url, proxy, client, direct } = await rig.behindProxy('Postgres', {}, 'direct');
    await direct.enqueueMany('Any', itemsOf(range(3).map(() => 'x'.repeat(7 * 2 ** 20))));
    proxy.stopReading(/"plan":/);
    await rig.worker(client, { jobs: [], queues: ['default'] });
    // Other files share the server, though not the database.
    const stuck =
      "SELECT pid FROM pg_stat_activity WHERE wait_event = 'ClientWrite' AND datname = current_database()";
    await until(async () => (await sql(url, stuck)).length > 0);
    expect(
      await inStore(
        url,
        `SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = 'store_format'::regclass AND pid IN (${stuck})`,
      ),
    ).toEqual([]);
    await direct.enqueue('Any', 1, { queue: 'other' });
    expect(await statsOf(direct)).toMatchObject({ running: 2 });
  });

  test("after it held every write for longer than the lease, no worker takes another's jobs", async ({
    rig,
    expect,
  }) => {
    const url = await rig.store('Postgres');
    const { job, started, running, finish } = gatedJob();
    const workers = [];
    for (const n of range(3)) {
      const client = await rig.client(url, { timeout: '20s' });
      await client.enqueue(job, n, { queue: `own${n}` });
      workers.push(await rig.worker(client, { jobs: [job], queues: [`own${n}`], lease: '2s' }));
    }
    await until(() => started.length === 3);
    await inStore(url, 'SELECT pg_advisory_xact_lock(store_number(), 0), pg_sleep(6.5)');
    await inStore(url, 'SELECT pg_sleep(4.5)');
    expect([started.length, [...running.values()].filter(({ signal }) => signal.aborted)]).toEqual([3, []]);
    for (const n of range(3)) finish(n);
    await until(() => workers.every(({ heard }) => heard.completed.length === 1));
  });

  test('down, an enqueue rejects within 10 s, and a stop returns by its deadline', async ({
    rig,
    expect,
  }) => {
    const server = await rig.postgres();
    const client = await rig.client(server.url);
    const ids = await client.enqueueMany('Task', itemsOf([{ name: 'a', untilAborted: true }]));
    const worker = rig.workerProcess(server.url, {}, { stop: { timeout: '1s' } });
    await until(() => worker.notes('start').length === 1);
    await server.kill();
    worker.kill('SIGTERM');
    const { value: error, ms } = await timed(client.enqueue('Any'));
    expect([error.code, ms < 10_000]).toEqual(['STORE_UNAVAILABLE', true]);
    expect([await worker.exited, worker.notes('stopped')]).toMatchObject([0, [{ unconfirmed: ids }]]);
  });

  test('silent, a stop leaves no socket to keep the process alive', async ({ rig, expect }) => {
    const { url, proxy, direct } = await rig.behindProxy('Postgres');
    const ids = await direct.enqueueMany('Task', itemsOf([{ name: 'a', untilAborted: true }]));
    const worker = rig.workerProcess(proxy.wayTo(url), {}, { stop: { timeout: '1s' } });
    await until(() => worker.notes('start').length === 1);
    proxy.blackHole();
    worker.kill('SIGTERM');
    expect([await worker.exited, worker.notes('stopped')]).toMatchObject([0, [{ unconfirmed: ids }]]);
  });
});
