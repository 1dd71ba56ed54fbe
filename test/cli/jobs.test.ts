import { expect, test } from 'vitest';
import { expectCliError } from '../support/cli.ts';
import { gatedJob, waitingInputs } from '../support/jobs.ts';
import { redis } from '../support/stores.ts';
import { addDeadJobs, asJson, cellsOf, cliOnStore } from './fixture.ts';

const idsOf = ({ jobs }) => jobs.map((job) => job.id);

test('filters jobs and pages through them', async () => {
  const { client, run, json } = await cliOnStore();
  const wanted = { queue: 'mail', tenant: 'acme' };
  await client.enqueue('Other', 0, wanted);
  await client.enqueueMany('Mail', [
    { ...wanted, queue: 'bulk' },
    { ...wanted, tenant: 'globex' },
  ]);
  const ids = await client.enqueueMany('Mail', [wanted, wanted, wanted]);
  const query = [
    'jobs',
    '--state',
    'Waiting',
    '-q',
    'mail',
    '--name',
    'Mail',
    '--tenant',
    'acme',
    '--limit',
    '2',
  ];

  const page = await json(...query);
  expect(page).toEqual(asJson(await client.jobs({ state: 'waiting', name: 'Mail', limit: 2, ...wanted })));
  const { stdout, stderr } = await run(...query);
  expect(cellsOf(stdout).map(([id]) => id)).toEqual(['ID', ids[0], ids[1]]);
  expect(stderr).toContain(`--cursor ${page.cursor}`);
  expect(await json(...query, '--cursor', page.cursor)).toEqual({
    jobs: [expect.objectContaining({ id: ids[2] })],
  });
});

test('retries and deletes dead jobs by name, queue or error, and shows its progress', async () => {
  const { client, run, json } = await cliOnStore(redis);
  await addDeadJobs(client, { name: 'Mail', count: 450 });
  await addDeadJobs(client, { name: 'Report', queue: 'reports', count: 2 });
  await addDeadJobs(client, { name: 'Report', error: new TypeError('Not a function') });
  const last = await addDeadJobs(client, { name: 'Report' });

  const retried = await run('jobs', '--state', 'dead', '--name', 'Mail', 'retry');
  expect(retried).toMatchObject({ status: 0, stdout: 'Retried 450 dead jobs.\n' });
  expect(retried.stderr).toMatch(/Looked at 200 of 454.*\n.*Looked at 400 of 454, retried \d+ jobs/);
  expect((await client.queue('default').stats()).waiting).toBe(450);
  expect(await json('jobs', '--state', 'dead', '-q', 'reports', 'delete')).toEqual({ changed: 2 });
  expect(await json('jobs', '--state', 'dead', '--error', 'TypeError', 'delete')).toEqual({ changed: 1 });

  expectCliError(await run('jobs', '--state', 'dead', 'delete'), 2, /add --all/);
  expect(idsOf(await client.jobs({ state: 'dead' }))).toEqual(last);
  expect(await json('jobs', '--state', 'dead', 'delete', '--all')).toEqual({ changed: 1 });
});

test('shows, explains and re-scores a job', async () => {
  const { client, run, json } = await cliOnStore();
  await client.queue('default').configure({ dynamic: true });
  const [a] = await client.enqueueMany('Any', [{ input: 'a' }, { input: 'b' }]);

  expect(await json('job', a)).toEqual(asJson(await client.job(a).get()));
  expect(await json('job', a, 'priority', '-1.5')).toEqual({ changed: true });
  expect(await waitingInputs(client)).toEqual(['b', 'a']);
  expect(await json('job', a, 'priority', '-1.5')).toEqual({ changed: false });
  expect(Object.fromEntries(cellsOf((await run('job', a)).stdout))).toMatchObject({
    Id: a,
    Priority: '-1.5',
    Input: '"a"',
  });
  expect(await json('job', a, 'explain')).toMatchObject({ state: 'waiting', reason: 'no-worker', ahead: 1 });
  expect((await run('job', a, 'explain')).stdout).toMatch(/^No live worker.*1 job is ahead/);
});

test('retries, cancels and deletes a job, and fails where its state forbids that', async () => {
  const { client, run } = await cliOnStore();
  const [dead, doomed] = await addDeadJobs(client, { name: 'Mail', queue: 'mail', count: 2 });
  expectCliError(await run('job', dead, 'cancel'), 1, /is dead\. Only a waiting/);
  expect((await run('job', dead, 'retry')).status).toBe(0);
  expect((await run('job', doomed, 'delete')).status).toBe(0);
  expect(await client.job(dead).get()).toMatchObject({ state: 'waiting' });
  expectCliError(await run('job', doomed), 1, /There is no job/);

  const { job, running } = gatedJob();
  const id = await client.enqueue(job, 'slow');
  await client.work({ jobs: [job] });
  await expect.poll(() => running.size).toBe(1);
  expectCliError(await run('job', id, 'priority', '5'), 1, /is running/);
  expect((await run('job', id, 'cancel')).status).toBe(0);
  await expect.poll(() => running.get('slow').signal.aborted).toBe(true);
});

test.each([
  [['jobs'], /needs --state/],
  [['jobs', '--state', 'failed'], /one of: waiting, .*dead/],
  [['jobs', '--state', 'waiting', '--all', 'delete'], /queue NAME clear/],
  [['jobs', '--state', 'dead', '--limit', '5', 'retry'], /--limit is for listing/],
  [['job', 'abc', 'priority'], /needs a number/],
  [['job', 'abc', 'priority', 'NaN'], /finite number/],
])('%j is wrong usage', async (args, message) => {
  const { run } = await cliOnStore();
  expectCliError(await run(...args), 2, message);
});

test("shows users' text as text", async () => {
  const { client, run, json } = await cliOnStore();
  const nasty = '\x1b[2J\x9b31m\u202e\r\nforged';
  const [dead] = await addDeadJobs(client, { name: 'Mail', error: new Error(nasty) });
  const waiting = await client.enqueue('Any', nasty, { tenant: nasty });

  const commands = [
    ['job', dead],
    ['job', dead, 'explain'],
    ['jobs', '--state', 'dead'],
    ['job', waiting],
    ['job', waiting, '--json'],
    ['queue', 'default'],
  ];
  for (const args of commands) {
    const { stdout } = await run(...args);
    expect(stdout, args.join(' ')).toContain('\\u001b[2J\\u009b31m');
    expect(stdout.replaceAll('\n', ''), args.join(' ')).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(stdout, args.join(' ')).not.toMatch(/^forged/m);
  }
  expect(await json('job', waiting)).toMatchObject({ input: nasty, tenant: nasty });
});
