// What the pages say while things go wrong.
import { defineJob } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { spawnProgram } from '../support/cli.ts';
import { drain, openClient } from '../support/clients.ts';
import { gatedJob } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';
import { sqlite, usuallyOn } from '../support/stores.ts';
import { mount, useBrowser } from './browser.ts';
import { failJobs, items, skippingClient } from './fixture.ts';

const open = useBrowser();

/** A worker in a process of its own, whose jobs never end. Resolves to a function that kills it. */
async function doomedWorker(url, client, lease) {
  const program = `
    import { connect, defineJob } from 'fairturn';
    const client = await connect({ url: process.argv[1] });
    await client.work({ jobs: [defineJob({ name: 'Stuck', run: () => new Promise(() => {}) })], lease: '${lease}' });`;
  const worker = spawnProgram(process.execPath, ['--input-type=module', '-e', program, url], { cwd: '.' });
  await expect.poll(async () => (await client.workers())[0]?.running.length).toBeGreaterThan(0);
  return () => (worker.kill('SIGKILL'), worker.exited);
}

describe.each(usuallyOn(sqlite))('on $name', (store) => {
  async function setUp(queues) {
    const url = await store.create();
    const client = await openClient(url, { queues });
    const { client: viewer, skip } = await skippingClient(url);
    return { url, client, skip, home: await mount(viewer) };
  }

  test('the jobs of a killed worker are called lost, and a cancel says that it must wait', async () => {
    const { url, client, skip, home } = await setUp({ default: { dynamic: true } });
    const [id] = await client.enqueueMany('Stuck', items(2, { tenant: 'acme' }));
    await (await doomedWorker(url, client, '1s'))();
    await expect.poll(() => client.workers()).toEqual([]);
    skip(100_000);
    const { page, shows, follow, click, confirm, says } = await open(home);
    await shows('2 jobs of it are held by a worker that has stopped answering', '.alerts');
    expect(await page.locator('main').innerText()).not.toMatch(/Nothing is stuck|Working/);

    await follow('default');
    await follow('acme');
    expect((await page.locator('main').innerText()).match(/Worker lost/g)).toHaveLength(3);
    await follow('Stuck');
    await shows('Worker lost', '.heading');
    await shows('No other is running, so start one');
    await page.goto(`${home}?page=job&job=${id}`);
    await click('Cancel');
    await confirm('the job "Stuck" of the tenant "acme" in "default", with the input 0');
    await says('it has not stopped yet');
    await shows('another ends it, as it is cancelled');
  });

  test('a worker is called stopping when it stops, and not answering once it is killed', async () => {
    const { url, client, skip, home } = await setUp();
    await client.enqueue('Stuck');
    const kill = await doomedWorker(url, client, '10m');
    const { shows, click, confirm, comesToShow, go } = await open(`${home}?page=workers`);
    await comesToShow('Active', '.card .badge');
    await click('Stop');
    await confirm('It is running 1 job');
    await comesToShow('Stopping', '.card .badge');

    await kill();
    skip(10_000);
    await comesToShow('Not answering', '.card .badge');
    await go('Overview');
    await shows('1 worker has stopped sending heartbeats', '.alerts');
  });

  test('the overview warns of overdue jobs, of a queue whose jobs all fail, and of one beyond its first page', async () => {
    const { client, skip, home } = await setUp();
    await client.enqueue('Later', 1, { delay: '1s' });
    await client.queue('idle').configure({ concurrency: 1 });
    const { page, shows, comesToShow, follow, rows } = await open(home);
    await shows('Nothing is stuck');
    skip(60_000);
    await comesToShow('Some scheduled jobs are overdue', '.alerts');
    expect(await page.locator('main').innerText()).not.toContain('Nothing is stuck');
    skip(-60_000);

    await client.deleteJobs({ state: 'scheduled' });
    const names = Array.from({ length: 101 }, (_, n) => `q${n}`);
    await client.enqueueMany(
      'Gated',
      names.flatMap((queue) => items(2, { queue })),
    );
    const failing = defineJob({
      name: 'Fail',
      queue: 'zz',
      retry: 0,
      run: () => Promise.reject(new Error('no')),
    });
    await client.enqueueMany(failing, items(5));
    await client.work({ jobs: [gatedJob().job], queues: names, concurrency: 1 });
    await client.work({ jobs: [failing] });
    await comesToShow(/Failing\s+zz\s.*5 of its last 5 attempts failed/s, '.alerts');
    expect(await rows('Queues')).toContainEqual(expect.stringMatching(/^zz\s+Failing/));
    await follow('See dead jobs');
    expect(await rows('Jobs')).toHaveLength(5);
  });

  test('no start is promised to a job whose tenant is at its cap, or that has expired', async () => {
    const { client, skip, home } = await setUp({ default: { dynamic: true, tenantConcurrency: 1 } });
    const { job, started, finish } = gatedJob();
    await client.enqueueMany(job, items(4, { tenant: 'acme' }));
    await client.work({ jobs: [job], concurrency: 4 });
    await expect.poll(() => started).toEqual([0]);
    finish(0);
    await expect.poll(() => started).toEqual([0, 1]);
    const { page, row, click, says, shows, follow, comesToShow } = await open(
      `${home}?page=queue&queue=default`,
    );
    await click('Run next', row('Gated 3'));
    await says('But it can\'t start yet. The tenant "acme" may run 1 job at a time');
    await page.mouse.move(0, 0);
    await comesToShow(/Gated 3.*at a limit/s, 'tbody tr >> nth=0');
    await follow('Gated');
    await comesToShow("There is no estimate, because its tenant's jobs have run for");

    const id = await client.enqueue(job, 'late', { tenant: 'acme', expiresIn: '1s' });
    skip(2000);
    await page.goto(`${home}?page=job&job=${id}`);
    await shows('Expired', '.heading');
    expect(await page.locator('.explanation').innerText()).toMatch(
      /^It expired .* ago, so it will not run\.[^.]*\.$/,
    );
    await follow('default');
    expect(await row('late').innerText()).toContain('Expires first');
  });

  test('a schedule says that its job was only enqueued, and is overdue once its worker is quiet', async () => {
    const { client, skip, home } = await setUp({ default: { dynamic: true } });
    await client.queue('default').pause();
    const { job } = gatedJob();
    const worker = await client.work({ jobs: [job], schedules: [{ job, every: '1s' }] });
    await expect.poll(async () => (await client.schedules())[0]?.lastRunAt).toBeDefined();
    worker.quiet();
    skip(107_000);
    const { shows, rows, go } = await open(`${home}?page=schedules`);
    await shows('Last enqueued', 'thead');
    expect(await rows('Recurring jobs')).toEqual([expect.stringMatching(/now waiting\s+Overdue/)]);
    await shows('1 schedule here is overdue');
    await go('Overview');
    await shows('A schedule has missed its time', '.alerts');
  });

  test('a job that is cancelled as it runs has had an attempt', async () => {
    const { client, home } = await setUp();
    const { job, started, running, fail } = gatedJob({ keep: '1h' });
    const id = await client.enqueue(job, 0);
    await client.work({ jobs: [job] });
    await expect.poll(() => started).toEqual([0]);
    running.get(0).signal.addEventListener('abort', () => fail(0, new Error('aborted')));
    const { click, confirm, comesToShow } = await open(`${home}?page=job&job=${id}`);
    await click('Cancel');
    await confirm('told to abort');
    await comesToShow(/It was cancelled.*Attempts\s+1\s/s);
  });

  test('a mistyped queue is no queue, and a mistyped cursor starts the list', async () => {
    const { client, home } = await setUp({ notifications: { dynamic: true } });
    await failJobs(client, [['Error', 'no']]);
    await client.enqueueMany('Job', [
      { delay: '1h' },
      ...items(2, { sequence: 's', queue: 'notifications', tenant: 't' }),
    ]);
    const { page, shows, rows } = await open(`${home}?page=queue&queue=notificatons`);
    await shows('No such queue');
    await shows('Did you mean "notifications"?');
    const lists = [
      'scheduled',
      'dead',
      'blocked',
      'tenant&tenant=t&state=waiting&at=waiting&in=notifications',
    ];
    for (const list of lists) {
      for (const cursor of ['nonsense', 'a b c', '1e999 -1 x', '%00']) {
        await page.goto(`${home}?page=${list}&cursor=${cursor}`);
        expect(await rows('Jobs'), `${list} ${cursor}`).toHaveLength(1);
      }
    }
  });
});

test('marking a capped queue plain says that the cap goes', async () => {
  const client = await openClient(await sqlite.create(), {
    queues: { mail: { dynamic: true, tenantConcurrency: 2, tenantRate: { max: 5, per: '1m' } } },
  });
  const { click, shows } = await open(`${await mount(client)}?page=queue&queue=mail`);
  await click('Mark plain');
  await shows('will no longer apply: tenant at once (2), tenant rate (5 per 1m)', 'dialog[open]');
});

describe('on Redis', () => {
  test('a page is not called live while its update waits, and keeps its pace once Redis is back', async () => {
    const server = await startRedis();
    const client = await openClient(server.url, { timeout: '20s' });
    await client.enqueue('Job');
    const { page, shows, update } = await open(await mount(client));
    await server.kill();
    await update();
    await shows('Not updating', '#live');
    await server.start();
    await shows('No queues yet');
    expect(await page.locator('#live').innerText()).toBe('Live');
    await client.enqueueMany('Job', items(7));
    await shows('7 jobs waiting');
  });

  test("an error's toast goes when the store is back", async () => {
    const server = await startRedis();
    // A page that times out is fetched again, but an enqueue would fail the test.
    await (await openClient(server.url)).enqueue('Job');
    const client = await openClient(server.url, { timeout: '300ms' });
    const { page, click, shows } = await open(`${await mount(client)}?page=queue&queue=default`);
    await click('Live');
    await server.kill();
    await click('Pause');
    await page.locator('#toast.bad:not(:empty)').waitFor();
    await click('Updates off');
    await server.start();
    await shows('Live', '#live');
    await page.locator('#toast:empty').waitFor({ state: 'attached' });
  });

  test('a job among 12,000 in a plain queue is followed to its end', async () => {
    const client = await openClient((await startRedis()).url);
    let left = 0;
    const job = defineJob({ name: 'Job', run: () => --left === 0 && worker.quiet() });
    const ids = await client.enqueueMany(job, items(12_000));
    const { page, find, comesToShow } = await open(await mount(client));
    await find(ids[11_000]);
    await comesToShow('At least 10,000 jobs are ahead of it');
    expect(await page.locator('#live').isVisible()).toBe(true);

    left = 6000;
    const worker = await client.work({ jobs: [job], concurrency: 100 });
    await comesToShow(/No live worker.* [45],\d{3} jobs are ahead of it/);
    await drain(client, { jobs: [job], concurrency: 100 });
    await comesToShow('It has completed');
  });
});
