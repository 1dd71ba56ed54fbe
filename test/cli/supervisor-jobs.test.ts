// Jobs that hang, leak or crash, under a real supervisor.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { redis, sqlite, usuallyOn } from '../support/stores.ts';
import { isRunning, supervisedProject } from './supervisor-support.ts';

async function setUp(store = sqlite, files = {}) {
  const { cwd, client, supervise } = await supervisedProject(files, await store.create());
  return {
    client,
    supervise,
    touch: (file) => writeFileSync(join(cwd, file), ''),
    reaches: (id, expected) => expect.poll(() => client.job(id).get()).toMatchObject(expected),
    resultOf: (id) => client.job(id).result({ timeout: '20s' }),
  };
}

describe.each(usuallyOn(redis))('on $name', (store) => {
  test('a busy loop fails as a timeout, and the jobs beside it lose no attempt, even if their own time has passed', async () => {
    const { client, supervise, touch, reaches, resultOf } = await setUp(store);
    const timed = await client.enqueue('Timed');
    const held = await client.enqueue('Held', 'calm');
    // Its file exists, but it first yields, so the loop is not in the call that started it.
    const spin = await client.enqueue('Spin', 'jobs.mjs');
    const supervisor = supervise('--processes 1 --kill-after 300ms');
    await supervisor.until(/spinning/);
    touch('calm');

    await reaches(spin, {
      state: 'retrying',
      error: { name: 'TimeoutError' },
      attemptLog: [{ error: { code: 'JOB_TIMEOUT' } }],
    });
    expect((await client.job(spin).get()).attemptLog[0].ranMs).toBeGreaterThanOrEqual(300);
    const [, second] = await supervisor.until(/^Working on/, 2);
    expect(await resultOf(timed)).toEqual({ attempt: 1, pid: second.pid });
    expect(await resultOf(held)).toEqual({ attempt: 1, pid: second.pid });
    // The definition's own backoff applied, and the module's listener heard of it.
    expect((await client.job(spin).get()).dueAt - Date.now()).toBeGreaterThan(50 * 60_000);
    expect(supervisor.logged(/heard/)).toEqual([{ msg: 'heard', job: 'Spin', code: 'JOB_TIMEOUT' }]);
    expect(supervisor.logged(/^Killing/)).toMatchObject([{ job: 'Spin', id: spin }]);
    expect(supervisor.logged(/^Recovered/)).toEqual([]);
    await expect.poll(() => client.workers()).toMatchObject([{ pid: second.pid }]);
  });

  test('a busy loop with no timeout is ended by a cancel', async () => {
    const { client, supervise, reaches } = await setUp(store);
    const [endless, held] = [
      await client.enqueue('Endless', 'jobs.mjs'),
      await client.enqueue('Held', 'never'),
    ];
    const supervisor = supervise('--processes 1 --kill-after 100ms');
    await supervisor.until(/spinning/);
    for (const id of [held, endless]) await client.job(id).cancel();
    for (const id of [held, endless]) await reaches(id, { state: 'cancelled' });
    expect(supervisor.logged(/^Killing/)).toMatchObject([{ id: endless }]);
  });
});

test('a handler that blocks in a child process is killed along with it', async () => {
  const { client, supervise, reaches } = await setUp();
  const id = await client.enqueue('Shell');
  const [{ pid }] = await supervise('--processes 1 --kill-after 500ms').until(/grandchild/);
  await reaches(id, { state: 'dead', error: { name: 'TimeoutError' } });
  expect(isRunning(pid)).toBe(false);
});

test('a promise that never settles costs its worker, and the job beside it no attempt', async () => {
  const { client, supervise, touch, reaches, resultOf } = await setUp();
  const [hang, held] = [await client.enqueue('Hang'), await client.enqueue('Held', 'go')];
  const supervisor = supervise('--processes 1 --kill-after 200ms');
  await reaches(hang, { state: 'dead', error: { name: 'TimeoutError' } });
  const [first, second] = await supervisor.until(/^Working on/, 2);
  touch('go');
  expect(await resultOf(held)).toEqual({ attempt: 1, pid: second.pid });
  expect(isRunning(first.pid)).toBe(false);
  expect(supervisor.logged(/^Replacing/)).toMatchObject([{ job: 'Hang', id: hang }]);
});

test('a worker that outgrows its memory finishes its jobs, and is then replaced', async () => {
  const { client, supervise, touch, resultOf } = await setUp();
  const [held, grow] = [await client.enqueue('Held', 'go'), await client.enqueue('Grow')];
  const supervisor = supervise('--processes 1 --max-memory 300');
  await supervisor.until(/^Replacing worker \d+: it takes \d+ MB, over the limit of 300/);
  await supervisor.until(/^Stopping/);
  const later = await client.enqueue('Held');
  touch('go');
  const [first, second] = await supervisor.until(/^Working on/, 2);
  for (const id of [held, grow]) expect(await resultOf(id)).toEqual({ attempt: 1, pid: first.pid });
  expect(await resultOf(later)).toEqual({ attempt: 1, pid: second.pid });
});

test('a job that leaks and never ends goes to the dead set, and the job beside it completes', async () => {
  const { client, supervise, touch, reaches, resultOf } = await setUp();
  const [leak, held] = [await client.enqueue('Leak'), await client.enqueue('Held', 'go')];
  const supervisor = supervise('--processes 1 --max-memory 300 -t 100ms');
  await supervisor.until(/^Cut off 2 jobs/);
  touch('go');
  await reaches(leak, {
    state: 'dead',
    error: { message: expect.stringMatching(/crashed its worker/) },
    attemptLog: [{ error: { code: 'JOB_CRASHED' } }],
  });
  expect(await resultOf(held)).toMatchObject({ attempt: 1 });
});

test('a worker that blocks past max_block is killed, and its job returns as after a crash', async () => {
  const { client, supervise } = await setUp(sqlite, { 'fairturn.yml': 'lease: 500ms\nmax_block: 500ms' });
  await client.enqueue('Endless');
  const supervisor = supervise('--processes 1 --kill-after 0');
  await supervisor.until(/^Killing worker \d+: its event loop has been blocked/);
  await supervisor.until(/^Recovered 1 job/);
});

test('a worker that is slow to load is not taken for blocked', async () => {
  const { client, supervise, resultOf } = await setUp(sqlite, {
    'fairturn.yml': 'max_block: 100ms',
    'slow.mjs':
      'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000); export * from "./jobs.mjs";',
  });
  const id = await client.enqueue('Held');
  supervise('-r slow.mjs --processes 1 --kill-after 0');
  expect(await resultOf(id)).toMatchObject({ attempt: 1 });
});

test("a crashed worker's job returns without waiting for the lease", async () => {
  const { client, supervise } = await setUp(sqlite, { 'fairturn.yml': 'lease: 1h' });
  await client.enqueue('Exit');
  const supervisor = supervise('--processes 2');
  await supervisor.until(/^Worker \d+ exited with status 0\. Starting another/);
  await supervisor.until(/^Recovered 1 job/);
});
