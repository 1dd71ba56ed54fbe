// What support staff come to find out.
import { defineJob } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { drain, openClient } from '../support/clients.ts';
import { gatedJob } from '../support/jobs.ts';
import { redis, usuallyOn } from '../support/stores.ts';
import { mount, useBrowser } from './browser.ts';
import { failJobs, items, jobsIn, markup } from './fixture.ts';

const open = useBrowser();
const times = (length, make) => Array.from({ length }, (_, n) => make(n));
const PHONE = { viewport: { width: 360, height: 700 } };

describe.each(usuallyOn(redis))('on $name', (store) => {
  const connect = async (queues) => openClient(await store.create(), { queues });

  test("a tenant's name finds its jobs in every queue and state, its limits, and why it waits", async () => {
    const client = await connect({ mail: { dynamic: true, tenantConcurrency: 1 }, sync: { dynamic: true } });
    const tenantOf = (n) => markup(`tenant-${n % 40}`);
    const tenant = tenantOf(7);
    const fail = (name, retry) =>
      defineJob({
        name,
        queue: 'failing',
        retry,
        backoff: () => '1h',
        run: () => Promise.reject(new Error('no')),
      });
    const others = [
      fail('Dies', 0),
      fail('Retries', 1),
      defineJob({ name: 'Done', queue: 'failing', keep: '1h', run() {} }),
    ];
    for (const job of others) await client.enqueue(job, 0, { tenant });
    await drain(client, { jobs: others });
    const { job, started } = gatedJob({ name: 'Send', queue: 'mail' });
    await client.enqueue(job, 'first', { tenant });
    await client.work({ jobs: [job], concurrency: 1 });
    await expect.poll(() => started).toEqual(['first']);
    for (const options of [
      { queue: 'mail' },
      { queue: 'sync' },
      { queue: 'plain' },
      { delay: '1h' },
      { sequence: 's' },
    ])
      await client.enqueueMany(
        'Send',
        times(240, (input) => ({ input, tenant: tenantOf(input), ...options })),
      );
    const { page, find, shows, rows, follow } = await open(await mount(client));

    await find(` ${tenant} `);
    expect(await page.locator('h1').innerText()).toBe(tenant);
    const states = (await rows('Jobs')).map((text) => /\t(\w+)\s/.exec(text)[1]);
    expect(states).toEqual([
      'Running',
      'Dead',
      'Retrying',
      ...times(5, () => 'Blocked'),
      ...times(6, () => 'Scheduled'),
      ...times(19, () => 'Waiting'),
      'Completed',
    ]);
    const mail = await page.getByRole('region', { name: 'In mail' }).innerText();
    expect(mail).toMatch(
      /At its limit.*1 job\s+1 in use.*Waiting\s+6\s+Running\s+1.*may run 1 job at a time/s,
    );
    await shows('No live worker takes jobs from the queue "sync"');
    await follow('Dead', page.getByRole('navigation', { name: 'States' }));
    expect(await rows('Jobs')).toEqual([expect.stringContaining('Dies')]);

    await find('TENANT-39');
    await follow(tenantOf(39), page.getByRole('region', { name: 'Tenants' }));
    expect(await rows('Jobs')).toHaveLength(30);
    await follow('mail');
    await follow(tenantOf(0));
    expect(await page.locator('h1').innerText()).toBe(tenantOf(0));
  });

  test('a long search shows how far it has got, and goes on by itself to the end', async () => {
    const client = await connect({ ranked: { dynamic: true } });
    for (const queue of ['plain', 'ranked']) {
      const tenantOf = (n) => (n % 4000 === 3999 ? 'needle' : 'hay');
      await client.enqueueMany(
        'Job',
        times(12_000, (input) => ({ input, queue, tenant: tenantOf(input) })),
      );
    }
    const url = `${await mount(client)}?page=tenant&tenant=needle`;
    const still = await open(url, { javaScriptEnabled: false });
    await still.shows('of 24,000 jobs, as far as the waiting jobs of "plain"');
    expect(await still.rows('Jobs')).toHaveLength(2);

    const { shows, rows, comesToShow } = await open(url);
    await shows('to the end');
    await client.queue('ranked').tenant('needle').pause();
    await comesToShow('Paused');
    expect(
      (await rows('Jobs')).map((text) => /Job (\d+).*(plain|ranked)/s.exec(text).slice(1).join(' ')),
    ).toEqual(
      ['plain', 'ranked'].flatMap((queue) => [3999, 7999, 11_999].map((input) => `${input} ${queue}`)),
    );
  });

  test('errors that differ only by an id are one group, which is retried alone', async () => {
    const client = await connect();
    const letters = (n) => n.toString(5).replace(/\d/g, (digit) => 'NfRqz'[digit]);
    await failJobs(client, [
      ...times(250, (n) => ['Error', `Payment gateway refused order ${n}`]),
      ...times(150, (n) => ['Error', `Customer cus_X${letters(n)} not found`]),
    ]);
    const { rows, row, click, confirm, says } = await open(`${await mount(client)}?page=dead`);
    expect(await rows('By error')).toEqual([
      expect.stringMatching(/^250\s+Error Payment gateway refused order …\s+Retry/),
      expect.stringMatching(/^150\s+Error Customer … not found\s+Retry/),
    ]);
    await click('Retry', row('Customer … not found'));
    await confirm('150 dead jobs that failed with an error like "Error: Customer cus_X');
    await says('Queued 150 jobs');
    expect(await jobsIn(client, 'dead')).toHaveLength(250);
  });

  test('a job that is not kept says what became of it', async () => {
    const client = await connect();
    const { job, started, finish } = gatedJob({ name: 'Export' });
    const [done, unwanted] = await client.enqueueMany(job, items(2));
    await client.work({ jobs: [job], concurrency: 1 });
    await expect.poll(() => started).toEqual([0]);
    const url = await mount(client);
    const { page, shows, comesToShow, find } = await open(`${url}?page=job&job=${unwanted}`);
    await client.job(unwanted).cancel();
    await comesToShow(/Export\s+Cancelled\s+It was cancelled/);

    await find(done);
    await shows('It has been running');
    finish(0);
    await comesToShow(/Export\s+Completed\s+It has completed/);
    await page.goto(`${url}?page=job&job=${done}0`);
    await shows('No such job');
  });
});

test('each of five fixed messages has its row', async () => {
  const client = await openClient('sqlite::memory:');
  const messages = ['Timed out', 'No funds', 'Status 404', 'Status 503', 'Card expired'];
  await failJobs(
    client,
    messages.flatMap((message, index) => times(6 - index, () => ['Error', message])),
  );
  const { rows } = await open(`${await mount(client)}?page=dead`);
  expect((await rows('By error')).map((text) => /^(\d)\s+Error (.*?)\s+Retry/s.exec(text).slice(1))).toEqual(
    messages.map((message, index) => [String(6 - index), message]),
  );
});

test('a filter takes part of a name, in any case and with spaces round it', async () => {
  const client = await openClient('sqlite::memory:');
  for (const name of ['SendReminder', 'SendInvoice'])
    await client.enqueue(name, 1, { delay: '1h', queue: 'mail' });
  const { page, follow, rows } = await open(`${await mount(client)}?page=scheduled`);
  for (const [text, queue] of [
    ['reminder', ''],
    ['SendReminder ', ''],
    ['REMIND', ' Mail '],
  ]) {
    await page.getByPlaceholder('Job name').fill(text);
    await page.getByPlaceholder('Queue').fill(queue);
    await follow('Filter');
    expect(await rows('Jobs'), text).toEqual([expect.stringContaining('SendReminder')]);
  }
});

test('on a phone, a due time has its clock time and zone, and two schedules of one job differ', async () => {
  const client = await openClient('sqlite::memory:');
  const id = await client.enqueue('Job', 1, { at: new Date('2099-07-01T12:30:00Z') });
  await client.schedule('digest:ada').set({ job: 'Digest', cron: '0 8 * * *', timezone: 'UTC' });
  await client.schedule('digest:bob').set({ job: 'Digest', cron: '0 8 * * *', timezone: 'Asia/Tokyo' });
  const url = await mount(client);
  const { page, shows, go, row } = await open(`${url}?page=job&job=${id}`, {
    ...PHONE,
    timezoneId: 'Asia/Kolkata',
  });
  await shows('1 Jul 2099, 18:00:00 GMT+5:30');
  await go('Scheduled');
  await shows('1 Jul 2099, 18:00:00 GMT+5:30');
  await go('Schedules');
  expect(await row('digest:ada').innerText()).toMatch(/digest:ada.*08:00:00 UTC/s);
  expect(await row('digest:bob').innerText()).toMatch(/digest:bob.*08:00:00 GMT\+9/s);

  const still = await open(page.url().replace('schedules', 'scheduled'), {
    ...PHONE,
    javaScriptEnabled: false,
  });
  await still.shows('1 Jul 2099, 12:30:00 UTC');
});
