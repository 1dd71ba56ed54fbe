import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, runCli, spawnProgram } from '../support/cli.ts';
import { openClient } from '../support/clients.ts';
import { scratchFolder } from '../support/scratch.ts';

const page = readFileSync(new URL('../../docs/reference/cli.md', import.meta.url), 'utf8');

test('the examples of docs/reference/cli.md run, in order, in an empty folder', async () => {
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
    { name: 'Ask', tenant: 'acme', cost: 1200 },
    { name: 'Report', input: { id: 1 }, priority: 20, tenant: 'acme' },
  ]);
  expect(await client.queue('llm').settings()).toEqual({
    dynamic: true,
    budget: { max: 90_000, per: '1m' },
    tenantRate: { max: 60, per: '1m' },
    tenantBudget: { max: 10_000, per: '1m' },
  });

  const withoutTimes = (text) => text.replace(/^(Status +paused for|Paused until|Latency) .*/gm, '$1');
  const [shown] = /^Tenant +acme\n.*?(?=```)/ms.exec(page);
  expect(withoutTimes(result.stdout)).toContain(withoutTimes(shown));
});

test.each(['enqueue', 'queue', 'jobs', 'job', 'find', 'history', 'schedule', 'schedules', 'demo'])(
  'docs/reference/cli.md names every flag of %s',
  async (command) => {
    const flags = (await runCli([command, '--help'])).stdout.match(/--(?!help)[a-z-]+/g);
    expect(flags.filter((flag) => !page.includes(flag))).toEqual([]);
  },
);
