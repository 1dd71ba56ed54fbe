// A change is made once, and to what was shown.
import { describe, expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { waitingInputs } from '../support/jobs.ts';
import { sqlite, usuallyOn } from '../support/stores.ts';
import { mount, useBrowser } from './browser.ts';
import { failJobs, items, jobsIn } from './fixture.ts';

const open = useBrowser();

async function stopTimers(page) {
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 60_000);
}

/** Clicks one spot twice, the second time once the page has been redrawn. The page's timers stand still in between. */
async function doubleClick({ page }, control, isRedrawn) {
  const posts = [];
  page.on('request', (request) => request.method() === 'POST' && posts.push(request.url()));
  const { x, y, width, height } = await control.boundingBox();
  const click = () => page.mouse.click(x + width / 2, y + height / 2);
  await stopTimers(page);
  await click();
  await isRedrawn();
  await page.clock.runFor(200);
  await click();
  await page.clock.resume();
  await page.locator('body:not([data-settling])').waitFor();
  return posts;
}

async function openWithClock(url) {
  const tab = await open(url);
  await tab.page.clock.install();
  await tab.page.reload();
  return tab;
}

describe('a double click', () => {
  const button = ({ page }, name) => page.getByRole('button', { name, exact: true }).first();
  const rowsAre = (tab, panel, pattern) => () =>
    expect.poll(async () => (await tab.rows(panel))[0]).toMatch(pattern);

  test('on Run now or Retry now queues one job', async () => {
    const client = await openClient('sqlite::memory:');
    await client.enqueueMany('Job', items(3, { delay: '1h' }));
    await failJobs(
      client,
      ['a', 'b', 'c'].map((name) => [name, 'no']),
    );
    const tab = await openWithClock(`${await mount(client)}?page=scheduled`);
    expect(await doubleClick(tab, button(tab, 'Run now'), rowsAre(tab, 'Jobs', 'Job 1'))).toHaveLength(1);
    expect(await waitingInputs(client)).toEqual([0]);

    await tab.go('Dead');
    expect(await doubleClick(tab, button(tab, 'Retry now'), rowsAre(tab, 'Jobs', '"b"'))).toHaveLength(1);
    expect(await jobsIn(client, 'dead')).toHaveLength(2);
  });

  test('on Run next moves one job, and on Pause or Resume is not undone', async () => {
    const client = await openClient('sqlite::memory:', { queues: { default: { dynamic: true } } });
    await client.enqueueMany('Job', items(3));
    const tab = await openWithClock(`${await mount(client)}?page=queue&queue=default`);
    expect(await doubleClick(tab, button(tab, 'Run next'), rowsAre(tab, 'Waiting', 'Job 1'))).toHaveLength(1);
    expect(await waitingInputs(client)).toEqual([1, 0, 2]);

    for (const [label, next, paused] of [
      ['Pause', 'Resume', true],
      ['Resume', 'Pause', false],
    ]) {
      expect(
        await doubleClick(tab, button(tab, label), () => tab.shows(next, '.heading .controls')),
      ).toHaveLength(1);
      expect(await client.queue('default').stats()).toMatchObject({ paused });
    }
  });
});

test('a double click selects no text, which would hold updates', async () => {
  const client = await openClient('sqlite::memory:');
  await client.enqueue('Job');
  const { page, shows } = await openWithClock(`${await mount(client)}?page=queue&queue=default`);
  await stopTimers(page);
  await page.getByRole('button', { name: 'Pause' }).dblclick({ delay: 60 });
  await page.clock.resume();
  await shows('Resume', '.heading .controls');
  await page.locator('body:not([data-settling])').waitFor();
  expect(await page.evaluate(() => getSelection().isCollapsed)).toBe(true);
});

describe.each(usuallyOn(sqlite))('on $name', (store) => {
  test('Delete all and Clear leave the jobs that came after the question', async () => {
    const client = await openClient(await store.create(), { queues: { ranked: { dynamic: true } } });
    const late = (length, options) => client.enqueueMany('Late', items(length, options));
    const namesIn = async (state) => (await jobsIn(client, state)).map(({ name }) => name);
    await failJobs(
      client,
      Array.from({ length: 500 }, () => ['Error', 'no']),
    );
    await client.enqueueMany('Job', [...items(20, { delay: '2h' }), ...items(185, { queue: 'ranked' })]);
    const { shows, click, confirm, says, go, follow } = await open(`${await mount(client)}?page=dead`);

    await click('Delete all');
    await shows('500 dead jobs', 'dialog[open]');
    await failJobs(
      client,
      Array.from({ length: 3 }, () => ['Error', 'no']),
      { name: 'Late' },
    );
    await confirm('for good');
    await says('Deleted 500 jobs');
    expect(await namesIn('dead')).toEqual(['Late', 'Late', 'Late']);

    await go('Scheduled');
    await click('Delete all');
    await shows('20 scheduled jobs', 'dialog[open]');
    await late(2, { delay: '1h' });
    await confirm('for good');
    await says('Deleted 20 jobs');
    expect(await namesIn('scheduled')).toEqual(['Late', 'Late']);

    await go('Overview');
    await follow('ranked');
    await click('Clear');
    await shows('185 waiting jobs', 'dialog[open]');
    await late(500, { queue: 'ranked', priority: 9 });
    await confirm('for good');
    await says('Deleted 185 jobs');
    expect(await namesIn('waiting')).toEqual(Array.from({ length: 500 }, () => 'Late'));
  });
});

test('a question says how many jobs match, and which job is meant', async () => {
  const client = await openClient('sqlite::memory:');
  await client.enqueueMany('SendReminder', items(12, { delay: '1h', queue: 'mail', tenant: 'acme' }));
  await client.enqueueMany('Other', items(5, { delay: '2h' }));
  const { click, shows, row } = await open(`${await mount(client)}?page=scheduled&text=reminder`);
  await click('Delete matching');
  await shows('This deletes 12 scheduled jobs with "reminder"', 'dialog[open]');
  await click('Go back');
  await click('Cancel', row('SendReminder 3'));
  await shows('the job "SendReminder" of the tenant "acme" in "mail", with the input 3', 'dialog[open]');
});
