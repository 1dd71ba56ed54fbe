import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createTestClient } from 'fairturn/testing';
import { exportOrders, queues, reportQuarter, sendMail, sumSales } from './jobs.ts';
import { requestExports, requestQuarter } from './shop.ts';

const jobs = [exportOrders, reportQuarter, sendMail, sumSales];
const open = () => createTestClient({ queues, worker: { jobs } });

await test('an export is followed by a mail', async () => {
  const client = await open();

  await client.run(exportOrders, { month: 'May', email: 'ada@example.com' });

  await client.assertEnqueued(sendMail, { input: { to: 'ada@example.com' } });
});

await test("a small shop doesn't wait for all of a big one's exports", async () => {
  const client = await open();
  await requestExports(client, 'megastore', ['January', 'February', 'March']);
  await requestExports(client, 'bakery', ['March']);

  const runs = await client.drain({ queues: ['exports'] });

  const shops = runs.map(({ job }) => job.tenant);
  assert.deepEqual(shops, ['megastore', 'bakery', 'megastore', 'megastore']);
});

await test('asking twice exports once', async () => {
  const client = await open();

  await requestExports(client, 'bakery', ['May']);
  await requestExports(client, 'bakery', ['May']);

  await client.assertEnqueued(exportOrders, { count: 1 });
});

await test("a quarter's report adds up its months, and ends once the mail is sent", async () => {
  const client = await open();
  await requestQuarter(client, 'bakery', ['April', 'May', 'June']);

  await client.drain({ queues: ['exports'] });
  await client.assertEnqueued(sendMail, { input: { subject: 'You sold for 3600 euros' }, tenant: 'bakery' });

  const names = (await client.drain()).map(({ job }) => job.name);
  assert.deepEqual(names, ['SendMail', 'ReportQuarter']);
});

await test('mail that can never arrive is not retried', async () => {
  const client = await open();
  await client.enqueue(sendMail, { to: 'nobody@example.invalid', subject: 'Hello' });

  const runs = await client.drain({ for: '1d', allowFailures: true });

  const states = runs.map(({ job }) => job.state);
  assert.deepEqual(states, ['dead']);
});
