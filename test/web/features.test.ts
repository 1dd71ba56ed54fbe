// Tenants, limits, flows, sequences, history and schedules, in the browser.
import { defineJob } from 'fairturn';
import { describe, expect, test } from 'vitest';
import { drain, openClient } from '../support/clients.ts';
import { gatedJob } from '../support/jobs.ts';
import { postgres, usuallyOn } from '../support/stores.ts';
import { mount, useBrowser } from './browser.ts';
import { items, markup } from './fixture.ts';

const open = useBrowser();

describe.each(usuallyOn(postgres))('on $name', (store) => {
  const connect = async (queues) => openClient(await store.create(), { queues });

  test("a queue's limits are edited and show their use, and a tenant is paused, limited and resumed", async () => {
    const client = await connect({ mail: { dynamic: true, concurrency: 9 } });
    const tenant = markup('acme');
    const acme = client.queue('mail').tenant(tenant);
    const { job, started } = gatedJob({ queue: 'mail' });
    await client.enqueueMany(job, items(5, { tenant, cost: 7 }));
    const { page, click, follow, shows, says, comesToShow } = await open(
      `${await mount(client)}?page=queue&queue=mail`,
    );
    const fill = async (fields) => {
      for (const [label, value] of Object.entries(fields))
        await page.getByLabel(label, { exact: true }).fill(value);
      await click('Save');
    };

    await click('Edit limits');
    await fill({
      'At once': '',
      Rate: ' 10 ',
      'Rate: length of the window': 'an hour',
      'Tenant at once': '2',
    });
    await shows('rate.per must be the length of the window', 'dialog[open] [role=alert]');
    await fill({
      'Rate: length of the window': '1h',
      'Tenant budget': '100',
      'Tenant budget: length of the window': '1d',
    });
    await says('Saved the limits of "mail"');
    expect(await client.queue('mail').settings()).toEqual({
      dynamic: true,
      rate: { max: 10, per: '1h' },
      tenantConcurrency: 2,
      tenantBudget: { max: 100, per: '1d' },
    });
    await client.work({ jobs: [job], concurrency: 5 });
    await page.mouse.move(0, 0);
    await comesToShow(
      /10 starts in 60 min\s+2 in use.*2 jobs\s+2 in use by acme.*14 in use by acme/s,
      '[aria-label=Limits]',
    );

    await follow(tenant);
    await click('Pause');
    await shows('is paused');
    await click('Edit limits');
    await shows('Limits of', 'dialog[open]');
    const rate = { max: 50, per: '1h' };
    await acme.configure({ rate });
    await fill({ 'At once': '3' });
    await shows('At once (its own)');
    expect([await acme.settings(), (await acme.stats()).paused, started]).toEqual([
      { concurrency: 3, rate },
      true,
      [0, 1],
    ]);
    await click('Resume');
    await expect.poll(() => started).toEqual([0, 1, 2]);
  });

  test('a flow shows what is done, runs and waits, and is retried from its failure', async () => {
    const client = await connect();
    const { job: read, running, finish, fail } = gatedJob({ name: 'Read', retry: 0 });
    let splits = 0;
    const flow = defineJob({
      name: 'Document',
      keep: '1h',
      async run(_, job) {
        await job.step(markup('split'), () => ++splits);
        await job.children('read', read, items(6));
      },
    });
    const id = await client.enqueue(flow);
    await client.work({ jobs: [flow, read], concurrency: 1 });
    const end = async (input, how = finish) => {
      await expect.poll(() => running.has(input)).toBe(true);
      how(input, how === fail ? new Error('The page is encrypted') : undefined);
    };
    await end(0, fail);
    await end(1);
    const { page, go, shows, rows, follow, click, comesToShow } = await open(await mount(client));
    await go('Blocked');
    expect(await rows('Jobs')).toEqual([expect.stringMatching(/Document.*its children/s)]);
    await follow('Document');
    await comesToShow(
      /split.*Completed\s+read\s+Pending\s+1 of 6 completed, 1 failed\s+Read\s+Dead\s+Error: The page is encrypted\s+Read\s+Running\s+Read\s+Waiting/s,
      '.tree',
    );
    await shows('It waits for 4 of the 6 children of "read"');
    await follow('1 more pending');
    expect(await rows('Jobs')).toHaveLength(5);

    for (const input of [2, 3, 4, 5]) await end(input);
    await expect.poll(async () => (await client.job(id).get()).state).toBe('dead');
    await page.goBack();
    await comesToShow('Retry from the failure');
    await follow('Read');
    await click('Retry the flow from this failure');
    await end(0);
    await client.job(id).result();
    expect(splits).toBe(1);
  });

  test('a blocked job leads to the others of its sequence', async () => {
    const client = await connect();
    const sequence = markup('account');
    await client.enqueueMany('Apply', [...items(3, { sequence }), ...items(2, { sequence: 'other' })]);
    const { rows, follow, shows } = await open(`${await mount(client)}?page=blocked`);
    expect(await rows('Jobs')).toHaveLength(3);
    await follow(sequence);
    expect((await rows('Jobs')).map((text) => /Apply (\d)\s+(\w+)/.exec(text).slice(1).join(' '))).toEqual([
      '1 Blocked',
      '2 Blocked',
      '0 Waiting',
    ]);
    await follow('Apply');
    await shows('It is blocked until 1 earlier job');
  });

  test('history has charts by queue and by name, and completed jobs with their attempts and logs', async () => {
    const client = await connect();
    const flaky = defineJob({
      name: 'Flaky',
      queue: 'mail',
      keep: '1h',
      keepLogs: true,
      backoff: () => 0,
      run(_, job) {
        job.log.info(markup(`try ${job.attempt}`));
        if (job.attempt === 1) throw new Error('Not yet');
      },
    });
    const steady = defineJob({ name: 'Steady', run() {} });
    await client.enqueueMany(flaky, items(2));
    await client.enqueueMany(steady, items(5));
    await drain(client, { jobs: [flaky, steady] });
    const { page, shows, rows, follow } = await open(`${await mount(client)}?page=history`);
    const counts = async (panel) =>
      (await rows(panel)).map((text) => text.split(/\s+/).slice(0, 3).join(' '));
    const totals = async () => (await page.locator('.tile strong').allInnerTexts()).slice(0, 2);

    for (const period of ['Last month', 'Last day']) {
      await follow(period);
      expect(await totals()).toEqual(['7', '2']);
      expect(await counts('By queue')).toEqual(['default 5 0', 'mail 2 2']);
      expect(await page.locator('.plot .failed').getAttribute('d')).toMatch(/^M\d/);
    }
    await page.getByPlaceholder('Job name').fill('Steady ');
    await follow('Filter');
    expect(await totals()).toEqual(['5', '0']);
    await follow('Show all');
    await follow('mail');
    expect(await counts('By job name')).toEqual(['Flaky 2 2']);

    await follow('Completed');
    expect(await rows('Jobs')).toHaveLength(2);
    await follow('Flaky');
    expect(await rows('Attempts')).toEqual([
      expect.stringMatching(/^2\s+Completed/),
      expect.stringMatching(/^1\s+Error Not yet/),
    ]);
    for (const attempt of [1, 2]) await shows(markup(`try ${attempt}`), '[aria-label=Logs]');
  });

  test('schedules made at run time are paged, listed for their tenant, and deleted', async () => {
    const client = await connect();
    const keys = Array.from({ length: 101 }, (_, n) => markup(`key${100 + n}`));
    await Promise.all(
      keys.map((key, n) => client.schedule(key).set({ job: 'Digest', every: '1d', tenant: `t${n}` })),
    );
    const { rows, follow, click, confirm, says } = await open(`${await mount(client)}?page=schedules`);
    expect(await rows('Recurring jobs')).toHaveLength(100);
    await follow('Next page');
    await follow('t100');
    expect(await rows('Schedules')).toEqual([expect.stringContaining(keys[100])]);
    await click('Delete');
    await confirm('It will no longer enqueue "Digest" for "t100"');
    await says('Deleted the schedule');
    expect(await client.schedules({ limit: 200 })).toHaveLength(100);
  });
});
