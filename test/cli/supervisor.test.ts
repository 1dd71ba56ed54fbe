// Starting, stopping and replacing.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectCliError } from '../support/cli.ts';
import { expectPromtoolToAccept, seriesOf } from '../support/metrics.ts';
import { isRunning, supervisedProject } from './supervisor-support.ts';

describe('stopping', () => {
  test('a signal to every process counts once, and a second stops at once', async () => {
    const { cwd, client, supervise } = await supervisedProject();
    const [short, long] = [await client.enqueue('Held', 'go'), await client.enqueue('Held', 'never')];
    const supervisor = supervise('--processes 2 -c 1');
    const began = await supervisor.until(/began/, 2);
    expect(new Set(began.map(({ pid }) => pid))).toEqual(new Set(supervisor.pids()));
    expect(supervisor.pids()).toHaveLength(2);

    for (const pid of [supervisor.child.pid, ...supervisor.pids()]) process.kill(pid, 'SIGINT');
    await supervisor.until(/^Stopping: waiting for 1 job/, 2);
    writeFileSync(join(cwd, 'go'), '');
    await supervisor.until(/^Stopped\./);
    expect(await client.job(short).get()).toMatchObject({ state: 'completed' });
    expect(supervisor.logged(/at once\.$/).map(({ msg }) => msg)).not.toContain('Stopping at once.');

    // One that comes within 100 ms of INT is taken for the same keypress.
    await expect.poll(() => (supervisor.kill('SIGTERM'), supervisor.stdout)).toContain('Stopping at once.');
    expect(await supervisor.exited).toMatchObject({ status: 0, stderr: '' });
    expect(await client.job(long).get()).toMatchObject({ state: 'waiting', attempt: 0 });
    expect(supervisor.pids().filter(isRunning)).toEqual([]);
  });

  test('a worker in a busy loop is killed when the wait is over, and its job is put back', async () => {
    const { client, supervise } = await supervisedProject();
    const id = await client.enqueue('Endless');
    const supervisor = supervise('--processes 1 -t 100ms');
    await supervisor.until(/spinning/);
    supervisor.kill('SIGTERM');
    expect(await supervisor.exited).toMatchObject({ status: 0, stderr: '' });
    expect(await client.job(id).get()).toMatchObject({ state: 'waiting', attempt: 0 });
    expect(await client.workers()).toEqual([]);
    expect(supervisor.pids().filter(isRunning)).toEqual([]);
  });

  test('no worker outlives a kill -9 of the supervisor, not even one in a busy loop', async () => {
    const { client, supervise } = await supervisedProject();
    const held = await client.enqueue('Held', 'never');
    await client.enqueue('Endless');
    const supervisor = supervise('--processes 2 -c 1 -t 100ms');
    await supervisor.until(/began/, 2);
    supervisor.kill('SIGKILL');
    await expect.poll(() => supervisor.pids().filter(isRunning)).toEqual([]);
    expect(supervisor.pids()).toHaveLength(2);
    expect(await client.job(held).get()).toMatchObject({ state: 'waiting' });
  });

  test('workers that stop on empty are not replaced, and the file can ask for them', async () => {
    const { client, supervise } = await supervisedProject({
      'fairturn.yml': 'processes: 2\nmax_memory: 2000\nkill_after: 1m',
    });
    const id = await client.enqueue('Held');
    const supervisor = supervise('--until-empty');
    expect(await supervisor.exited).toMatchObject({ status: 0, stderr: '' });
    expect(supervisor.pids()).toHaveLength(2);
    expect(supervisor.logged(/^Read fairturn.yml/)).toHaveLength(1);
    expect(await client.job(id).get()).toMatchObject({ state: 'completed' });
  });

  test('a replacement of a quiet worker is quiet, and one that is stopped from afar is not replaced', async () => {
    const { client, supervise } = await supervisedProject();
    const supervisor = supervise('--processes 1');
    const [{ pid }] = await supervisor.until(/^Working on/);
    await expect.poll(() => client.workers()).toHaveLength(1);
    supervisor.kill('SIGTSTP');
    await supervisor.until(/^Quiet/);
    const id = await client.enqueue('Held');
    process.kill(pid, 'SIGKILL');
    const [, second] = await supervisor.until(/^Working on/, 2);
    await expect.poll(() => client.workers()).toMatchObject([{ pid: second.pid, quiet: true }]);

    const [worker] = await client.workers();
    await (await client.core.ready()).roster.command(worker.id, 'stop');
    expect(await supervisor.exited).toMatchObject({ status: 0 });
    expect(supervisor.pids()).toHaveLength(2);
    expect(await client.job(id).get()).toMatchObject({ state: 'waiting' });
  });
});

describe('a failure at first start ends the supervisor', () => {
  test.each([
    ['an error', 'throw new Error("no database")', '', 1, /broken\.mjs failed to load: no database/],
    ['a mistake', 'export const nothing = 1', '', 2, /broken\.mjs: it exports no job/],
    ['an exit', 'process.exit(7)', '', 7, /A worker exited with status 7 before it had started/],
    [
      'too little memory',
      'export const runMiddleware = []',
      '--max-memory 10',
      2,
      /--max-memory: a worker takes \d+ MB/,
    ],
  ])('with the status of %s, said once', async (_, code, args, status, message) => {
    const { supervise } = await supervisedProject({ 'broken.mjs': code });
    expectCliError(await supervise(`-r broken.mjs --processes 2 ${args}`).exited, status, message);
  });
});

test('a later failure is tried again after a longer wait each time', async () => {
  const { cwd, client, supervise } = await supervisedProject({
    'flaky.mjs': `
      import { existsSync } from 'node:fs';
      if (existsSync('down')) throw new Error('no database');
      export const runMiddleware = [];`,
  });
  const supervisor = supervise('-r flaky.mjs --processes 1');
  const [{ pid }] = await supervisor.until(/^Working on/);
  await client.job(await client.enqueue('Held')).result();
  writeFileSync(join(cwd, 'down'), '');
  process.kill(pid, 'SIGKILL');
  expect((await supervisor.until(/Starting another/, 2)).slice(0, 2)).toMatchObject([
    { msg: expect.stringContaining('was ended by SIGKILL'), delayMs: 500 },
    { msg: expect.stringMatching(/failed to start: .*no database/), delayMs: 1000 },
  ]);
  rmSync(join(cwd, 'down'));
  await supervisor.until(/^Working on/, 2);
});

test('one /metrics adds up the workers, and its counts outlast them', async () => {
  const { client, supervise } = await supervisedProject();
  await client.enqueue('Held', null, { delay: '1h' });
  const supervisor = supervise('--processes 2 -c 3 --metrics-port 0');
  const [url] = await supervisor.printed(/http:\/\/127[\d.:]+/);
  const text = async () => (await fetch(`${url}/metrics`)).text();
  const shows = (completed) =>
    expect
      .poll(async () => seriesOf(await text()))
      .toMatchObject({
        'jobs_total{queue="default",name="Held",outcome="completed"}': completed,
        'job_run_seconds_count{queue="default",name="Held"}': completed,
        'slots{worker="default"}': 6,
        'store_reachable{worker="default"}': 1,
        'queue_waiting{queue="default"}': 0,
        jobs_scheduled: 1,
      });
  await client.enqueueMany('Held', Array(20).fill({ input: null }));
  await shows(20);

  for (const pid of supervisor.pids()) process.kill(pid, 'SIGKILL');
  await client.enqueue('Held');
  await shows(21);
  expectPromtoolToAccept(await text());
  for (const path of ['health', 'live']) expect((await fetch(`${url}/${path}`)).status).toBe(200);
});

test.each([
  ['--processes 0', /--processes.*whole number, 1 or more/],
  ['--max-memory 512', /--max-memory: it has no effect without a supervisor\. Add --processes/],
  ['--kill-after 5', /--kill-after: it has no effect without a supervisor/],
  ['--processes 1 --max-memory 1GB', /--max-memory.*whole number/],
])('%s is refused', async (args, message) => {
  expectCliError(await (await supervisedProject()).supervise(args).exited, 2, message);
});
