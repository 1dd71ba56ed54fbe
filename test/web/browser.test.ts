import { createDashboard, toNodeHandler } from 'fairturn/web';
import { describe, expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { gatedJob, waitingInputs } from '../support/jobs.ts';
import { redis, usuallyOn } from '../support/stores.ts';
import { mount, useBrowser } from './browser.ts';
import { failJobs, jobsIn, listen, markup } from './fixture.ts';

const open = useBrowser();
const QUEUE = markup('queue');

describe.each(usuallyOn(redis))('on $name, mounted under a path', (store) => {
  const connect = async () => openClient(await store.create(), { queues: { [QUEUE]: { dynamic: true } } });

  test('a stuck queue is found, its jobs are reordered, and it is paused and cleared', async () => {
    const client = await connect();
    const queue = client.queue(QUEUE);
    const add = (label, priority) =>
      client.enqueue(markup(label), markup('input'), { queue: QUEUE, priority, tenant: markup('tenant') });
    const order = async () => (await queue.peek()).map(({ name }) => name[0]).join('');
    await add('C', 1);
    await add('A', 20);
    await add('B', 5.5);
    const { page, shows, says, click, follow, go, confirm, row, rows } = await open(await mount(client));

    await shows('No worker', '.alerts');
    await follow(QUEUE);
    expect(await page.locator('h1').innerText()).toBe(QUEUE);
    expect(
      (await rows('Waiting')).map((text) => /^\d+\s+(\w).*\s([\d.]+)\s+tenant/s.exec(text).slice(1)),
    ).toEqual([
      ['A', '20'],
      ['B', '5.5'],
      ['C', '1'],
    ]);
    expect(await rows('Tenants')).toEqual([expect.stringMatching(/^tenant"'><img.*100%/s)]);

    await click('Run next', row(markup('C')));
    await says('with priority 21');
    expect(await order()).toBe('CAB');
    await shows(markup('C'), 'tbody tr >> nth=0');

    await follow(markup('B'));
    await shows('2 jobs are ahead of it');
    await shows(JSON.stringify(markup('input')), 'pre');
    await page.getByLabel('Priority').fill('99.5');
    await click('Set priority');
    await says('Its priority is now 99.5');
    expect(await order()).toBe('BCA');
    await click('Cancel');
    await confirm('Cancel this job?');
    await shows('It was cancelled');
    expect(await order()).toBe('CA');

    await go('Overview');
    await follow(QUEUE);
    await click('Pause');
    await says('Paused');
    await go('Overview');
    await click('Resume');
    await says('Resumed');
    expect(await queue.stats()).toMatchObject({ paused: false });

    await follow(QUEUE);
    await click('Mark plain');
    await confirm('first in, first out');
    await shows('Plain: first in, first out');
    await click('Mark dynamic');
    await confirm('highest priority first');
    await shows('Dynamic: highest priority first');

    await click('Clear');
    await shows('2 waiting jobs', 'dialog[open]');
    await click('Go back');
    expect(await order()).toBe('CA');
    await click('Clear');
    await confirm('for good');
    await shows('Nothing is waiting');
    expect(await order()).toBe('');
  });

  test('failed and scheduled jobs are filtered, retried and deleted, singly and in bulk', async () => {
    const client = await connect();
    const [timeout, declined] = [
      ['Timeout', markup('slow')],
      [markup('Declined'), 'no funds'],
    ];
    await failJobs(client, [timeout, timeout, timeout, declined, declined, ['Other', 'once']]);
    await failJobs(client, [timeout, declined], {
      name: 'Flaky',
      queue: 'flaky',
      retry: 5,
      backoff: () => '1h',
    });
    await client.enqueueMany(
      'Later',
      Array.from({ length: 30 }, (_, input) => ({ input, delay: '1h' })),
    );
    await client.enqueue(markup('Odd'), 'odd', { delay: '2h', queue: QUEUE });
    const { page, shows, says, click, follow, go, confirm, row, rows } = await open(await mount(client));

    await go('Dead');
    expect((await rows('By error')).map((text) => text.split(/\s+/).slice(0, 2))).toEqual([
      ['3', 'Timeout'],
      ['2', `Declined"'><img`],
      ['1', 'Other'],
    ]);
    await click('Retry', row('Timeout'));
    await confirm('that failed with "Timeout: slow');
    await says('Queued 3 jobs');
    expect(await waitingInputs(client, 'failing')).toEqual([timeout, timeout, timeout]);
    await click('Delete', row('Declined'));
    await confirm('for good');
    await says('Deleted 2 jobs');
    await expect.poll(() => rows('Jobs')).toHaveLength(1);
    await follow('Fail');
    await shows('Other once', '.error');
    await shows('fixture.ts', 'pre >> nth=0');
    await click('Retry now');
    await shows('3 jobs are ahead of it');
    expect(await jobsIn(client, 'dead')).toEqual([]);

    await go('Retrying');
    await click('Retry now', row('Flaky', markup('slow')));
    await says('in its queue now');
    expect(await waitingInputs(client, 'flaky')).toEqual([timeout]);

    await go('Scheduled');
    expect(await rows('Jobs')).toHaveLength(25);
    await follow('Next page');
    expect(await rows('Jobs')).toHaveLength(6);
    await page.getByPlaceholder('Job name').fill(markup('Odd'));
    await page.getByPlaceholder('Queue').fill(QUEUE);
    await follow('Filter');
    expect(await page.getByPlaceholder('Queue').inputValue()).toBe(QUEUE);
    expect(await rows('Jobs')).toHaveLength(1);
    await click('Run matching');
    await confirm('1 scheduled job with "Odd');
    await says('Queued 1 job.');
    await follow('Show all');
    await click('Delete all');
    await confirm('30 scheduled jobs');
    await shows('No scheduled jobs');
    expect(await waitingInputs(client, QUEUE)).toEqual(['odd']);
  });

  test('a worker shows its jobs and schedules, and is quieted and stopped', async () => {
    const client = await connect();
    const { job, running, finish } = gatedJob({ name: markup('Slow'), queue: QUEUE });
    await client.enqueue(job, 1);
    const worker = await client.work({
      jobs: [job],
      concurrency: 3,
      tag: markup('tag'),
      schedules: [{ job, cron: '0 0 1 1 *', key: markup('yearly') }],
    });
    await expect.poll(async () => (await client.workers())[0]?.running).toHaveLength(1);
    await running.get(1).progress({ step: markup('step') });
    const { shows, says, click, follow, go, confirm, update } = await open(await mount(client));

    await go('Schedules');
    await shows(markup('yearly'));
    await shows('0 0 1 1 *');
    await go('Workers');
    for (const text of ['1 of 3 busy', 'weightedRoundRobin', markup('tag'), QUEUE]) await shows(text);
    await follow(markup('Slow'));
    await shows('It has been running for');
    await shows(JSON.stringify(markup('step')));

    await go('Workers');
    await click('Quiet');
    await confirm('takes no more');
    await says('go quiet');
    await expect.poll(async () => (await client.workers())[0].quiet).toBe(true);
    finish(1);
    await click('Stop');
    await confirm('Stop the worker');
    await worker.stopped;
    await update();
    await shows('No worker is running');
  });
});

async function threeJobs() {
  const client = await openClient('sqlite::memory:', { queues: { default: { dynamic: true } } });
  const ids = [];
  for (const name of ['First', 'Second', 'Third']) ids.push(await client.enqueue(name, name));
  return { client, ids, url: await mount(client) };
}

describe('live updates', () => {
  test('come by themselves, and leave half-typed input alone', async () => {
    const { client, ids, url } = await threeJobs();
    const { page, shows } = await open(`${url}?page=job&job=${ids[2]}`);
    await page.getByLabel('Priority').fill('');
    await page.keyboard.type('1');
    await client.job(ids[0]).cancel();
    await shows('1 job is ahead of it');
    await page.keyboard.type('2');
    await page.keyboard.press('Enter');
    await expect.poll(async () => (await client.job(ids[2]).get()).priority).toBe(12);
  });

  test('keep the focus on its job, when the row moves and when the job leaves', async () => {
    const { client, ids, url } = await threeJobs();
    const { page, shows, rows, update } = await open(`${url}?page=queue&queue=default`);
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    const names = async () => (await rows('Waiting')).map((text) => text.split(/\s+/)[1]);
    await page.getByRole('link', { name: 'Third' }).focus();

    await client.job(ids[2]).setPriority(1);
    await update();
    await expect.poll(names).toEqual(['Third', 'First', 'Second']);
    expect(await focused()).toBe('Third');

    await client.job(ids[2]).cancel();
    await update();
    await shows('1–2 of 2');
    expect(await focused()).toBe('Third');
    await page.keyboard.press('Tab');
    await update();
    await expect.poll(names).toEqual(['First', 'Second']);
    expect(await focused()).toBe('First');
  });

  test('wait while text is selected or they are switched off', async () => {
    const { client, url } = await threeJobs();
    const { page, shows, click, update } = await open(url);
    await page.locator('.tile strong').first().selectText();
    await client.enqueue('Fourth');
    await update();
    await shows('Held', '#live');
    expect(await page.evaluate(() => getSelection().toString())).toBe('3');

    await click('Held');
    await page.evaluate(() => getSelection().empty());
    await update();
    await shows('Updates off', '#live');
    await shows('3 jobs waiting');
    await click('Updates off');
    await shows('4 jobs waiting');
  });

  test('say when they fail, and recover', async () => {
    const { client } = await threeJobs();
    const dashboard = toNodeHandler(createDashboard(client, { allowEveryone: true }));
    let isDown = false;
    const url = await listen((request, response) =>
      isDown ? response.writeHead(502).end('Bad gateway') : dashboard(request, response),
    );
    const { shows, update } = await open(url);
    isDown = true;
    await update();
    await shows('Not updating', '#live');
    await shows('3 jobs waiting');
    isDown = false;
    await update();
    await shows('Live', '#live');
  });
});

test('a queue is cleared by keyboard alone, and Escape or a second Enter backs out', async () => {
  const { client, url } = await threeJobs();
  const { page, shows, says } = await open(`${url}?page=queue&queue=default`);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press('Tab', 'Enter', 'Tab', 'Tab', 'Tab');
  for (const backOut of ['Escape', 'Enter']) {
    await press('Enter');
    await page.locator('dialog[open]').waitFor();
    await press(backOut);
  }
  expect(await waitingInputs(client)).toHaveLength(3);
  await press('Enter');
  await shows('Clear "default"?', 'dialog[open]');
  await press('Tab', 'Enter');
  await says('Deleted 3 jobs');
});

test('changes can be made with no script', async () => {
  const { client, ids, url } = await threeJobs();
  const { page, shows, follow } = await open(`${url}/?page=job&job=${ids[2]}`, { javaScriptEnabled: false });
  await page.getByLabel('Priority').fill('7');
  await follow('Set priority');
  await follow('Go ahead');
  await shows('Its priority is now 7');
  expect(await waitingInputs(client)).toEqual(['Third', 'First', 'Second']);
});
