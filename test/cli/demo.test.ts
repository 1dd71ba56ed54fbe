import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startLivelyLoad } from '../../dist/cli/commands/demo/lively-load.js';
import { expectCliError, runCli, spawnCli } from '../support/cli.ts';
import { openClient } from '../support/clients.ts';
import { scratchFolder } from '../support/scratch.ts';
import { cellsOf } from './fixture.ts';

/** The demo's working folder and its temporary one, so that a test sees whatever it leaves. */
function ownFolder(env = {}) {
  const cwd = scratchFolder();
  return { cwd, env: { TMPDIR: cwd, ...env } };
}

function rowsUnder(title, output) {
  const block = output.split('\n\n').find((text) => text.trimStart().startsWith(title));
  return cellsOf(block.replace(/^ +/gm, '')).slice(1);
}

test('shows priorities, weights and turns, in plain text, and leaves nothing behind', async () => {
  const place = ownFolder({ FAIRTURN_URL: 'sqlite:mine.db' });
  const { status, stdout, stderr } = await runCli(['demo'], place);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(rowsUnder('Time', stdout).map((row) => row.slice(2))).toEqual([
    ['-', '-', 'A(20) B(10) C(5) D(1)'],
    ['A', 'B', 'C(5) D(1)'],
    ['A', 'B', 'E(7) C(5) D(1)'],
    ['A', 'B', 'E(7) C(5) F(2) D(1)'],
    ['A', 'E', 'C(5) F(2) D(1)'],
    ['C', 'E', 'F(2) D(1)'],
  ]);
  const rounds = rowsUnder('Round', stdout);
  expect(rounds.slice(0, 2).map(([, , jobs]) => jobs)).toEqual(['1 2 3', '1 1 2 2 3']);
  expect(rounds.at(-1)[1]).toBe('10:5:1');
  expect(rowsUnder('Queue ', stdout).map(([queue, , behind]) => [queue, behind])).toEqual([
    ['plain', '204 jobs'],
    ['dynamic', '2 jobs'],
  ]);
  expect(stdout).not.toContain('\x1b');
  expect(readdirSync(place.cwd)).toEqual([]);
});

test('--web serves the dashboard until it is interrupted, and cleans up, also when its port is taken', async () => {
  const place = ownFolder();
  const demo = spawnCli(['demo', '--web'], place);
  const [url, port] = await demo.printed(/http:\/\/127\.0\.0\.1:(\d+)\S*/);
  expect(await (await fetch(url)).text()).toContain('thumbnails');
  expectCliError(await runCli(['demo', '--web', '--port', port], place), 2, port);

  // A second signal straight after the first, as under npx, must not cut the cleaning short.
  demo.kill('SIGINT');
  demo.kill('SIGTERM');
  expect(await demo.exited).toMatchObject({ status: 0, stderr: '' });
  expect(readdirSync(place.cwd)).toEqual([]);
});

test('the lively load has something for every page of the dashboard', async () => {
  const client = await openClient('sqlite::memory:');
  const load = await startLivelyLoad(client);
  const some = async (state) => (await client.jobs({ state })).jobs;
  await expect
    .poll(() => some('running'))
    .toContainEqual(expect.objectContaining({ progress: expect.anything() }));
  await expect.poll(() => some('dead')).not.toEqual([]);
  await expect.poll(() => some('retrying')).not.toEqual([]);
  await expect.poll(() => client.schedules()).toHaveLength(2);
  expect(await some('scheduled')).not.toEqual([]);
  expect(await client.queue('imports').stats()).toMatchObject({ paused: true, running: 0 });
  const [stuck] = await client.queue('thumbnails').peek();
  expect((await client.job(stuck.id).explain()).reason).toBe('no-worker');

  const orders = async (state) => (await client.jobs({ state, name: 'ShipOrder' })).jobs;
  await expect.poll(() => orders('blocked')).not.toEqual([]);
  await expect.poll(() => orders('scheduled'), { timeout: 25_000 }).not.toEqual([]);
  await expect.poll(() => orders('dead'), { timeout: 25_000 }).not.toEqual([]);
  expect((await orders('dead'))[0].error.message).toContain('The shelf is empty');
  await load.stop();
  expect(await client.workers()).toEqual([]);
});
