import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, runCli, spawnProgram } from '../support/cli.ts';
import { openClient } from '../support/clients.ts';
import { scratchFolder } from '../support/scratch.ts';

const page = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8');

test('the examples of docs/cli.md run, in order, in an empty folder', async () => {
  const blocks = [...page.matchAll(/^```sh\r?\n(.*?)^```/gms)].map(([, lines]) => lines);
  const script = ['fairturn() { "$NODE" "$CLI" "$@"; }', ...blocks].join('\n');
  const cwd = scratchFolder();
  const result = await spawnProgram('sh', ['-ec', script], { cwd, env: { NODE: process.execPath, CLI } })
    .exited;
  expect(result, result.stderr).toMatchObject({ status: 0 });

  const client = await openClient(`sqlite:${join(cwd, 'fairturn.db')}`);
  expect(await client.queue('reports').settings()).toEqual({ dynamic: true, tenantConcurrency: 2 });
  expect((await client.jobs({ state: 'waiting' })).jobs).toMatchObject([
    { name: 'HardJob', input: [7, 'fast'] },
    { name: 'Report', input: { id: 1 }, priority: 20, tenant: 'acme' },
  ]);
});

test.each(['enqueue', 'queue', 'jobs', 'job', 'demo'])(
  'docs/cli.md names every flag of %s',
  async (command) => {
    const flags = (await runCli([command, '--help'])).stdout.match(/--(?!help)[a-z-]+/g);
    expect(flags.filter((flag) => !page.includes(flag))).toEqual([]);
  },
);
