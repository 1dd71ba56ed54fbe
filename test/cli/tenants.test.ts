import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { expectCliError, runCli } from '../support/cli.ts';
import { holdWithJob } from '../support/hold-with-job.ts';
import { numbered, waitingInputs } from '../support/jobs.ts';
import { scratchFolder } from '../support/scratch.ts';
import { postgres, sqlite, usuallyOn } from '../support/stores.ts';
import { asJson, cellsOf, cliOnStore, factsOf } from './fixture.ts';

/** A dynamic queue with two jobs of acme, one of another tenant and one of none. */
async function withTenants(store = sqlite) {
  const cli = await cliOnStore(store);
  const queue = cli.client.queue('default');
  await queue.configure({ dynamic: true });
  await cli.client.enqueueMany('Ask', [
    ...numbered('acme', 2, { tenant: 'acme' }),
    ...numbered('other', 1, { tenant: 'other' }),
    ...numbered('none', 1),
  ]);
  return { ...cli, queue };
}

const ALL = ['acme0', 'acme1', 'none0', 'other0'];

async function expectQueueUntouched({ client, queue }, inputs = ALL) {
  expect(await queue.settings()).toEqual({ dynamic: true });
  expect(await queue.stats()).toMatchObject({ paused: false });
  expect((await waitingInputs(client)).toSorted()).toEqual(inputs);
}

describe.each(usuallyOn(postgres))('on $name', (store) => {
  test("shows a tenant's figures, the limits that apply to it, and its next jobs", async () => {
    const { client, queue, run, json } = await withTenants(store);
    const urgent = await client.enqueue('Ask', 'urgent', { tenant: 'acme', priority: 1, cost: 70 });
    await queue.configure({ tenantConcurrency: 2, tenantRate: { max: 60, per: '1m' } });
    await queue.tenant('acme').configure({ concurrency: 10 });
    await queue.pause();

    const shown = await run('queue', 'default', '--tenant', 'acme', '--limit', '2');
    expect(factsOf(shown)).toEqual({
      Tenant: 'acme',
      Queue: 'default',
      "Queue's status": 'paused',
      Waiting: '3',
      Running: '0',
      Latency: expect.stringMatching(/ m?s$/),
      'Own settings': '10 running at once',
      'From the queue': '60 starts per 1m',
    });
    const jobs = await queue.tenant('acme').peek();
    expect(cellsOf(shown.stdout.split('\n\n')[1]).map(([id]) => id)).toEqual(['ID', urgent, jobs[1].id]);
    expect(await json('queue', 'default', '--tenant', 'acme')).toEqual({
      queue: 'default',
      tenant: 'acme',
      waiting: 3,
      running: 0,
      paused: false,
      latencyMs: expect.any(Number),
      settings: { concurrency: 10 },
      jobs: asJson(jobs),
    });
  });

  test('configures, pauses, resumes and clears one tenant, and not its queue', async () => {
    const cli = await withTenants(store);
    const acme = cli.queue.tenant('acme');
    const run = (...args) => cli.run('queue', 'default', ...args, '--tenant', 'acme');
    const json = (...args) => cli.json('queue', 'default', '--tenant', 'acme', ...args);

    expect(
      (await run('configure', '--concurrency', '10', '--rate', '5/s', '--budget', '50000/1m')).stdout,
    ).toBe(
      'Tenant "acme" of default now has: 10 running at once, 5 starts per 1s, a cost of 50,000 per 1m.\n',
    );
    const { settings } = await json('configure', '--concurrency', 'none', '--rate', 'none');
    expect(settings).toEqual({ budget: { max: 50_000, per: '1m' } });
    expect(await acme.settings()).toEqual(settings);

    const { pausedUntil } = await json('pause', '--for', '5h');
    expect(await acme.stats()).toMatchObject({ paused: true, pausedUntil: new Date(pausedUntil) });
    expect(factsOf(await run()).Status).toBe('paused for 5 h');
    await run('pause');
    expect(factsOf(await run()).Status).toBe('paused');
    expect(await cli.queue.tenant('other').stats()).toMatchObject({ paused: false });
    await expectQueueUntouched(cli);

    expect(await json('resume')).toMatchObject({ paused: false });
    expect((await run('clear')).stdout).toBe('Deleted 2 waiting jobs of tenant "acme" from default.\n');
    expect(await json('clear')).toEqual({ cleared: 0 });
    await expectQueueUntouched(cli, ['none0', 'other0']);
  });

  test('an empty name is a tenant, and neither the whole queue nor the jobs with no tenant', async () => {
    const cli = await withTenants(store);
    await cli.client.enqueue('Ask', 'empty', { tenant: '' });
    for (const args of [['pause'], ['configure', '--rate', '1/1m']])
      expect(await cli.json('queue', 'default', ...args, '--tenant', '')).toMatchObject({
        tenant: '',
        paused: true,
      });
    expect((await cli.run('queue', 'default', 'clear', '--tenant=')).stdout).toBe(
      'Deleted 1 waiting job of tenant "" from default.\n',
    );
    await expectQueueUntouched(cli);
  });
});

test("shows a tenant's hold, and says so when a resume leaves its queue paused", async () => {
  const { client, run, json } = await cliOnStore();
  const queue = client.queue('default');
  await queue.configure({ dynamic: true });
  const heldUntil = await holdWithJob(client, 'tenant', { tenant: 'acme' });
  expect(await json('queue', 'default', '--tenant', 'acme')).toMatchObject(
    asJson({ paused: false, heldUntil }),
  );
  expect(factsOf(await run('queue', 'default', '--tenant', 'acme'))).toMatchObject({
    Status: 'held for 3 h',
    'Held until': expect.stringContaining(heldUntil.toISOString().slice(0, 19)),
  });

  await queue.pause();
  expect((await run('queue', 'default', 'resume', '--tenant', 'acme')).stderr).toContain(
    '"default" is still paused',
  );
  expect(await queue.tenant('acme').stats()).not.toHaveProperty('heldUntil');
  expect(await queue.stats()).toMatchObject({ paused: true });
});

test.each([
  ['clear acme', /takes no argument, but got "acme".*--tenant TENANT/],
  ['clear -- --tenant acme', /takes no argument/],
  ['tenant acme clear', /--tenant TENANT/],
  ['clear --tenat acme', /Did you mean --tenant\?/],
  ['clear --tenant', /--tenant.*argument missing/],
  ['clear --tenant acme --tenant other', /only once/],
  ['mark-plain --tenant acme', /mark-plain is for the whole queue/],
  ['mark-dynamic --tenant acme --rate 1/1m', /mark-dynamic is for the whole queue/],
  ['create --tenant acme', /create is for the whole queue/],
  ['configure --tenant acme', /configure needs --concurrency, --rate or --budget\./],
  ['configure --tenant acme --tenant-rate 1/1m', /--tenant-rate is for the whole queue.*--rate/],
  ['configure --tenant acme --rate 1/1m --aging-per-minute 1', /--aging-per-minute is for the whole queue/],
  [`clear --tenant ${'a'.repeat(257)}`, /tenant.*256/],
])('queue NAME %s is wrong usage, and changes nothing', async (line, message) => {
  const cli = await withTenants();
  expectCliError(await runCli(['--url', cli.url, 'queue', 'default', ...line.split(' ')]), 2, message);
  await expectQueueUntouched(cli);
  expect(await cli.queue.tenant('acme').settings()).toEqual({});
});

test('a plain queue has no tenants to act on', async () => {
  const { client, run } = await cliOnStore();
  await client.enqueue('Ask', 1, { tenant: 'acme' });
  for (const action of ['clear', 'pause'])
    expectCliError(
      await run('queue', 'default', action, '--tenant', 'acme'),
      1,
      /needs a dynamic queue.*mark-dynamic/,
    );
  expect(await client.queue('default').stats()).toMatchObject({ waiting: 1, paused: false });
});

test('a command for a tenant creates no store', async () => {
  const cwd = scratchFolder();
  const result = await runCli(['queue', 'llm', 'pause', '--tenant', 'acme'], { cwd });
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('does not exist yet') });
  expect(readdirSync(cwd)).toEqual([]);
});

test("a tenant's name stays text in a terminal, and reads back whole from --json", async () => {
  const { client, run, json } = await withTenants();
  const tenant = 'a\x1b[2J\x9b\u202e\nb';
  await client.enqueue('Ask', 1, { tenant });
  for (const args of [[], ['pause'], ['configure', '--rate', '1/s'], ['clear']]) {
    const { stdout } = await run('queue', 'default', ...args, '--tenant', tenant);
    expect(stdout).toContain(String.raw`a\u001b[2J\u009b\u202e\nb`);
  }
  expect(await json('queue', 'default', '--tenant', tenant)).toMatchObject({ tenant, paused: true });
});
