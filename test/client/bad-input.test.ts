// These checks come before any store, so one store will do.
import { defineJob } from 'fairturn';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { openClient } from '../support/clients.ts';
import { expectRefusal } from '../support/refusals.ts';

const open = (options) =>
  openClient('sqlite::memory:', { queues: { default: { dynamic: true } }, ...options });
const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));

test.each([Number.NaN, Infinity, -Infinity, '5', null, 5n])(
  'refuses the priority %o everywhere',
  async (priority) => {
    const client = await open();
    const id = await client.enqueue('Any');
    await expectRefusal(() => client.enqueue('Any', 1, { priority }), 'priority must be a finite number');
    await expectRefusal(() => client.job(id).setPriority(priority), 'must be a finite number');
    await expectRefusal(() => defineJob({ name: 'Any', priority }), 'priority must be a finite number');
    expect(await client.queue('default').peek()).toMatchObject([{ priority: 0 }]);
  },
);

test.each([
  [{ priorty: 1 }, 'Did you mean "priority"?'],
  [{ delay: 5 }, "delay must be a duration with a unit, such as '250ms'"],
  [{ delay: '-1s' }, 'delay must be a duration'],
  [{ delay: '1s', at: new Date() }, 'either delay or at'],
  [{ at: Date.now() }, 'at must be a valid Date'],
  [{ at: new Date(Number.NaN) }, 'at must be a valid Date'],
  [{ retry: -1 }, 'retry must be a whole number'],
  [{ queue: '' }, 'queue must be a name'],
  [{ queue: 'a\nb' }, 'no control characters'],
  [{ tenant: 7 }, 'tenant must be text'],
  [{ tenant: 'x'.repeat(257) }, 'to 256 characters'],
  [{ tenant: 'a', tenantWeight: 0 }, 'tenantWeight must be a number from'],
  [{ tenantWeight: 2 }, 'tenantWeight needs a tenant'],
  [{ uniqueUntil: 'started' }, 'uniqueUntil needs a key'],
  [{ expiresIn: 0 }, 'expiresIn must be a duration'],
  [{ meta: { user: 7 } }, 'meta must be an object of strings'],
  [{ meta: new Map([['user', '7']]) }, 'meta must be an object of strings'],
  [5, 'must be an object of options'],
])('refuses the enqueue options %o', async (options, said) => {
  const client = await open();
  await expectRefusal(() => client.enqueue('Any', 1, options), said);
  expect(await client.queues()).toMatchObject([{ waiting: 0 }]);
});

test('refuses options that are no object on their way to middleware, and from a handler', async () => {
  const client = await open({ middleware: [(_, next) => next()] });
  await expectRefusal(() => client.enqueue('Any', 1, 20), 'must be an object of options');

  let refusal;
  const job = defineJob({
    name: 'Parent',
    run: (_, job) => job.enqueue('Any', 1, 20).catch((error) => (refusal = error)),
  });
  await client.enqueue(job);
  await client.work({ jobs: [job] });
  await expect.poll(() => refusal?.message).toContain('must be an object of options');
});

test('refuses queue settings in a Map, which would go unread', async () => {
  const queues = new Map([['default', { dynamic: true }]]);
  await expectRefusal(() => open({ queues }), 'queues must be an object of settings');
});

test('refuses an input that fails its schema, with the path', async () => {
  const client = await open();
  for (const id of [z.number(), z.number().refine(async () => true)]) {
    const job = defineJob({ name: 'Report', input: z.object({ user: z.object({ id }) }) });
    await expectRefusal(() => client.enqueue(job, { user: { id: '7' } }), 'input.user.id: ', 'INVALID_INPUT');
  }
});

test('takes a job up to 100 levels deep and 16 MiB, and none past that', async () => {
  const client = await open();
  await client.enqueue('Any', nested(98));
  await client.enqueue('Any', nested(99), { spread: true });
  await client.enqueue('Any', 'x'.repeat(16 * 1024 * 1024 - 200));
  await expectRefusal(() => client.enqueue('Any', nested(99)), 'Flatten it', 'JOB_TOO_LARGE');
  await expectRefusal(
    () => client.enqueue('Any', 'é'.repeat(8 * 1024 * 1024)),
    '16,777,216 bytes',
    'JOB_TOO_LARGE',
  );
  expect(await client.queues()).toMatchObject([{ waiting: 3 }]);
});

test.each([
  [{ concurency: 1 }, 'Did you mean "concurrency"?'],
  [{ concurrency: 0 }, 'concurrency must be a positive whole number'],
  [{ tenantConcurrency: 1.5 }, 'tenantConcurrency must be a positive whole number'],
  [{ rate: { max: 5 } }, 'rate.per must be the length of the window'],
  [{ rate: { max: 5, per: 0 } }, 'rate.per must be the length of the window'],
  [{ rate: { max: 0, per: '1s' } }, 'rate.max must be a positive whole number'],
  [{ rate: 100 }, 'rate must be an object'],
  [{ agingPerMinute: -1 }, 'agingPerMinute must be a number from 0'],
  [{ dynamic: 'yes' }, 'dynamic must be true or false'],
])('refuses the queue settings %o', async (settings, said) => {
  const client = await open();
  await expectRefusal(() => client.queue('default').configure(settings), said);
  await expectRefusal(() => open({ queues: { default: settings } }), said);
});

test.each([
  ['Did you mean "timeout"?', () => defineJob({ name: 'Any', timout: '1s' })],
  ['name must be a name', () => defineJob({ run() {} })],
  ['input must be a Standard Schema', () => defineJob({ name: 'Any', input: { id: 'number' } })],
  ['backoff must be a function', () => defineJob({ name: 'Any', backoff: '10s' })],
  ['must be a job from defineJob', (client) => client.enqueue({ name: 'Any' })],
  ['items must be an array', (client) => client.enqueueMany('Any', { input: 1 })],
  ['state must be one of waiting', (client) => client.jobs({ state: 'failed' })],
  ['cursor is not from a listing of dead jobs', (client) => client.jobs({ state: 'dead', cursor: 'abc' })],
  ['state must be one of scheduled', (client) => client.deleteJobs({})],
  ['Did you mean "offset"?', (client) => client.queue('default').peek({ ofset: 1 })],
  ['Did you mean "onlyIfHigher"?', (client) => client.job('id').setPriority(1, { onlyIfHigh: true })],
  ['timeout must be a duration', (client) => client.job('id').result({ timeout: 500 })],
  ['job: the value must be text', (client) => client.job(undefined)],
])('says: %s', async (said, call) => {
  const client = await open();
  await expectRefusal(() => call(client), said);
});
