import { expect, test } from 'vitest';
import { expectCliError } from '../support/cli.ts';
import { gatedJob } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';
import { startSqs } from '../support/sqs.ts';
import { asJson, cellsOf, cliOnStore } from './fixture.ts';

const DURATION = expect.stringMatching(/^[\d.]+ m?s$/);

test('lists the queues, and points at those that are stuck', async () => {
  const { client, run, json } = await cliOnStore();
  const { job, started } = gatedJob({ queue: 'mail' });
  await client.enqueueMany(job, [{}, {}, {}]);
  await client.work({ jobs: [job], concurrency: 1 });
  await client.queue('imports').pause();
  await client.queue('reports').configure({ dynamic: true });
  await client.enqueue('Report', 1, { queue: 'reports' });
  await expect.poll(() => started).toHaveLength(1);

  expect(cellsOf((await run('queues')).stdout)).toEqual([
    ['QUEUE', 'KIND', 'WAITING', 'RUNNING', 'LATENCY', 'STATUS'],
    ['imports', 'plain', '0', '0', '-', 'paused'],
    ['mail', 'plain', '2', '1', DURATION, '-'],
    ['reports', 'dynamic', '1', '0', DURATION, 'no worker'],
  ]);
  const anyLatency = (stats) => (stats.waiting > 0 ? { ...stats, latencyMs: expect.any(Number) } : stats);
  expect(await json('queues')).toEqual((await client.queues()).map(anyLatency));
});

test("shows a queue's settings and its next jobs in run order", async () => {
  const { client, run, json } = await cliOnStore();
  const queue = client.queue('default');
  await queue.configure({ dynamic: true, concurrency: 3 });
  const [, high, middle] = await client.enqueueMany('Any', [
    { priority: 1 },
    { priority: 9 },
    { priority: 5 },
  ]);

  const [summary, next] = (await run('queue', 'default', '--limit', '2')).stdout.split('\n\n');
  expect(Object.fromEntries(cellsOf(summary))).toMatchObject({
    Kind: 'dynamic',
    Waiting: '3',
    Settings: '3 running at once',
  });
  expect(cellsOf(next).map(([id]) => id)).toEqual(['ID', high, middle]);
  expect(await json('queue', 'default')).toMatchObject({
    waiting: 3,
    settings: await queue.settings(),
    jobs: asJson(await queue.peek()),
  });
  await queue.configure({ agingPerMinute: 2 });
  await queue.configure({ dynamic: false });
  expect((await run('queue', 'default')).stdout).toContain('aging by 2 a minute (not while it is plain)');
  expect((await run('queue', 'defualt')).stderr).toContain('Did you mean "default"?');
});

test('marks, limits, pauses and clears a queue', async () => {
  const { client, run, json } = await cliOnStore();
  const queue = client.queue('exports');
  await run('queue', 'exports', 'mark-dynamic', '--tenant-concurrency', '2', '--aging-per-minute', '0.5');
  await run('queue', 'exports', 'configure', '--rate', '100/m', '--concurrency', '20');
  expect(await queue.settings()).toEqual({
    dynamic: true,
    concurrency: 20,
    tenantConcurrency: 2,
    agingPerMinute: 0.5,
    rate: { max: 100, per: '1m' },
  });
  await run(
    'queue',
    'exports',
    'configure',
    '--rate',
    'none',
    '--tenant-concurrency',
    'none',
    '--aging-per-minute',
    '0',
  );
  await run('queue', 'exports', 'mark-plain');
  expect(await queue.settings()).toEqual({ dynamic: false, concurrency: 20 });

  expect(await json('queue', 'exports', 'pause')).toMatchObject({ paused: true });
  await run('queue', 'exports', 'resume');
  await client.enqueueMany('Any', [{ queue: 'exports' }, { queue: 'exports' }]);
  expect((await run('queue', 'exports', 'clear')).stdout).toBe('Deleted 2 waiting jobs from exports.\n');
  expect(await queue.stats()).toMatchObject({ paused: false, waiting: 0 });
});

test.each([
  [['stop'], /one of: mark-dynamic/],
  [['configure'], /configure needs --concurrency/],
  [['configure', '--rate', '100'], /a window, such as 100\/1m/],
  [['pause', '--concurrency', '2'], /--concurrency goes with/],
])('queue NAME %j is wrong usage, and changes nothing', async (args, message) => {
  const { client, run } = await cliOnStore();
  expectCliError(await run('queue', 'mail', ...args), 2, message);
  expect(await client.queues()).toEqual([]);
});

test('refuses to strand jobs from a Sidekiq that lacks the add-on, and warns once it is forced', async () => {
  const { url, redis } = await startRedis();
  const { run } = await cliOnStore({ create: () => url });
  const beat = async (labels) => {
    const info = JSON.stringify({ hostname: 'web1', pid: 7, concurrency: 5, queues: ['reports'], labels });
    await redis
      .multi()
      .sadd('processes', 'web1:7')
      .hset('web1:7', { info, beat: Date.now() / 1000 })
      .exec();
  };
  await beat([]);
  expectCliError(await run('queue', 'reports', 'mark-dynamic'), 1, /web1:7.*--force/);
  expect((await run('queue', 'reports', 'mark-dynamic', '--force')).status).toBe(0);

  const { status, stdout, stderr } = await run('queues', '--json');
  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject([{ name: 'reports', dynamic: true }]);
  expect(stderr).toMatch(/^fairturn warning: .*"reports".*add-on \(web1:7\).*mark-plain\n$/);
  await beat(['fairturn']);
  expect((await run('queues')).stderr).toBe('');
});

test('creates, fills, lists and purges a queue on SQS, and names what SQS cannot do', async () => {
  const { url } = await startSqs();
  const { run, json } = await cliOnStore({ create: () => url });
  expectCliError(await run('enqueue', 'Mail', '-q', 'mail'), 1, /fairturn queue .*create/);
  expect((await run('queue', 'mail', 'create')).status).toBe(0);
  expect((await run('enqueue', 'Mail', '-q', 'mail')).status).toBe(0);
  expect(await json('queues')).toContainEqual(expect.objectContaining({ name: 'mail', waiting: 1 }));
  expect(await json('queue', 'mail')).toMatchObject({ waiting: 1 });
  expectCliError(await run('jobs', '--state', 'dead'), 1, /SQS does not support listing jobs/);
  expect((await run('queue', 'mail', 'clear')).stdout).toMatch(/^Purged mail: about 1 waiting job, and any/);
});

test('lists workers and schedules', async () => {
  const { client, run, json } = await cliOnStore();
  const { job } = gatedJob();
  const schedules = [{ job, cron: '0 8 29 2 *', timezone: 'Europe/Paris', key: 'leap' }];
  const worker = await client.work({
    jobs: [job],
    concurrency: 4,
    queues: [['default', 3], 'mail'],
    schedules,
  });
  await expect.poll(() => client.schedules()).toHaveLength(1);

  expect(await json('workers')).toMatchObject([{ id: worker.id, concurrency: 4 }]);
  expect(cellsOf((await run('workers')).stdout)[1]).toEqual([
    worker.id,
    'fairturn',
    '0/4',
    expect.stringMatching(/ ago$/),
    'weightedRoundRobin',
    'default,3 mail',
  ]);
  expect(await json('schedules')).toEqual(asJson(await client.schedules()));
  expect(cellsOf((await run('schedules')).stdout)[1]).toEqual([
    'Gated',
    'default',
    '0 8 29 2 * Europe/Paris',
    expect.stringMatching(/-02-29T07:00:00Z \(in /),
    '-',
    expect.stringMatching(/^leap/),
  ]);
});
