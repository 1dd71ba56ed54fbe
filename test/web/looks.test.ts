// How the pages look, and whether everyone can use them.
import axe from 'axe-core';
import { expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { sized } from '../support/effort.ts';
import { mount, useBrowser } from './browser.ts';
import { fillEveryPage } from './everything.ts';
import { failJobs, items } from './fixture.ts';

const open = useBrowser();
const PHONE = { viewport: { width: 360, height: 700 } };
const DESKTOP = { viewport: { width: 1280, height: 800 } };

test.each([
  ['light', DESKTOP, 1],
  ['dark', PHONE, sized(4, 1)],
])('axe finds nothing serious on the pages, in %s', async (colorScheme, screen, stride) => {
  const client = await openClient('sqlite::memory:');
  const pages = await fillEveryPage(client);
  const url = await mount(client);
  const { page, click } = await open(url, { ...screen, colorScheme });
  const faultsNow = async () => {
    await page.evaluate(axe.source);
    const { violations, passes } = await page.evaluate(() => window.axe.run({ preload: false }));
    expect(passes.map(({ id }) => id)).toContain('color-contrast');
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    return serious.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
    );
  };
  for (const [name, query] of Object.entries(pages).filter((_, at) => at % stride === 0)) {
    await page.goto(`${url}?${new URLSearchParams(query)}`);
    expect.soft(await faultsNow(), name).toEqual([]);
  }
  await page.goto(`${url}?${new URLSearchParams(pages.queue)}`);
  await click('Edit limits');
  await page.locator('dialog[open]').waitFor();
  expect(await faultsNow()).toEqual([]);
  const background = await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  expect(Math.max(...background.match(/\d+/g)) < 50).toBe(colorScheme === 'dark');
});

test('every page fits a phone, a tablet and a desktop, however long the names and errors', async () => {
  const client = await openClient('sqlite::memory:');
  const pages = await fillEveryPage(client, (name) => name.padEnd(200, 'W'));
  const url = await mount(client);
  const { page } = await open(url);
  for (const [name, query] of Object.entries(pages)) {
    await page.goto(`${url}?${new URLSearchParams(query)}`);
    for (const width of [360, 800, 1280]) {
      await page.setViewportSize({ width, height: 700 });
      const spilling = await page.evaluate(() =>
        [...document.querySelectorAll('html, .panel, .table')]
          .filter((box) => box.scrollWidth > box.clientWidth)
          .map((box) => box.className || box.nodeName),
      );
      expect.soft(spilling, `${name} at ${width}`).toEqual([]);
    }
  }
});

test('a short name stays on one line, and names that share a prefix can be told apart on a phone', async () => {
  const client = await openClient('sqlite::memory:');
  const alike = ['eu', 'us'].flatMap((end) => [
    `customer-notifications-${end}`,
    `${'long-'.repeat(30)}${end}`,
  ]);
  await client.enqueueMany(
    'Job',
    ['notifications', ...alike].map((queue) => ({ queue })),
  );
  const { page } = await open(await mount(client), DESKTOP);
  const heights = await page
    .getByRole('link', { name: 'notifications', exact: true })
    .evaluateAll((links) => links.map((link) => link.offsetHeight));
  expect(heights.map((height) => height < 30)).toEqual([true, true]);

  await page.setViewportSize(PHONE.viewport);
  const shown = await page
    .locator('tbody tr > :first-child')
    .evaluateAll((cells) =>
      cells.filter((cell) => cell.scrollWidth <= cell.clientWidth).map((cell) => cell.innerText),
    );
  expect(new Set(shown).size).toBe(5);
});

test('text is never cut in the middle of a character', async () => {
  const client = await openClient('sqlite::memory:');
  const texts = ['', 'a'].map((start) => start + '🎉'.repeat(6000));
  const ids = await failJobs(
    client,
    texts.map((text) => [text, text]),
  );
  await client.enqueueMany(
    'Job',
    texts.map((text) => ({ queue: `${text.slice(0, 100 + (text.length % 2))}z`, input: text })),
  );
  const url = await mount(client);
  const { page } = await open(url);
  for (const query of [
    '',
    'page=dead',
    ...ids.flatMap((id) => [`page=job&job=${id}`, `do=delete&job=${id}`]),
  ]) {
    await page.goto(`${url}?${query}`);
    const text = await page.locator('main').innerText();
    expect(text, query).toContain('🎉');
    expect(text, query).not.toMatch(/\uFFFD|\\ud83c/);
  }
});

test("read-only shows at the top, a plain queue's job says how to get Run next, and paging is a few Tabs away", async () => {
  const client = await openClient('sqlite::memory:');
  const [, id] = await client.enqueueMany('Job', [...items(2), ...items(30, { delay: '1h' })]);
  const viewer = await open(await mount(client, { readOnly: true }));
  await viewer.shows('Read-only', 'header.top');

  const { page, shows, go } = await open(`${await mount(client)}?page=job&job=${id}`);
  await shows('For Run next, mark the queue dynamic');
  await go('Scheduled');
  for (const key of ['Tab', 'Enter', ...Array.from({ length: 6 }, () => 'Tab')])
    await page.keyboard.press(key);
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe('Next page');
});
