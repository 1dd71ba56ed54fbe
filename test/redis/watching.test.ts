import { defineJob } from 'fairturn';
import { expect, test } from 'vitest';
import { drain, openClient } from '../support/clients.ts';
import { commandsDuring } from '../support/costs.ts';
import { numbered } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';

const job = defineJob({ name: 'Quick', run() {} });

async function setUp() {
  const { url, redis } = await startRedis();
  const subscribed = (count) =>
    expect.poll(async () => (await redis.pubsub('NUMSUB', 'fairturn:changed'))[1]).toBe(count);
  return { url, redis, subscribed, client: await openClient(url) };
}

test('a watch subscribes again after a lost connection, and has the last state of a job that ended meanwhile', async () => {
  const { url, redis, client, subscribed } = await setUp();
  const watcher = await openClient(url);
  const ids = await client.enqueueMany(job, [{}, { delay: '1h' }]);
  const watches = ids.map((id) => watcher.job(id).watch());
  for (const watch of watches) await watch.next();
  await subscribed(1);

  await redis.acl('SETUSER', 'default', '-publish');
  await redis.client('KILL', 'TYPE', 'pubsub');
  await drain(client, { jobs: [job] });
  let last;
  for await (last of watches[0]);
  expect(last.state).toBe('completed');

  await redis.acl('SETUSER', 'default', '+publish');
  const third = await openClient(url);
  await third.job(ids[1]).watch().next();
  await subscribed(1);
  await redis.client('KILL', 'TYPE', 'pubsub');
  await redis.client('KILL', 'TYPE', 'normal');
  await subscribed(1);
});

test('a user who may only read still gets a result', async () => {
  const { url, redis, client } = await setUp();
  const id = await client.enqueue(job);
  const reader = await openClient(url.replace('//', '//reader:secret@'));
  await redis.acl('SETUSER', 'reader', 'on', '>secret', '~*', '+@all', '-zadd', '-subscribe');
  const result = reader.job(id).result();
  await expect.poll(async () => JSON.stringify(await redis.acl('LOG'))).toContain('zadd');
  await drain(client, { jobs: [job], keep: '1h' });
  await expect(result).resolves.toBeUndefined();
});

test('jobs that nobody watches publish nothing, and marks and history expire', async () => {
  const { redis, client } = await setUp();
  const [id] = await client.enqueueMany(job, numbered('j', 2), { delay: '1h' });
  await client.enqueueMany(job, numbered('j', 100));
  expect(await commandsDuring(redis, () => drain(client, { jobs: [job] }))).not.toHaveProperty('zmscore');
  await client.job(id).watch().next();
  await client.job(id).cancel();
  const keys = (await redis.keys('fairturn:*')).filter((key) => /watched|fate|history/.test(key));
  expect(keys.length).toBeGreaterThanOrEqual(4);
  for (const key of keys) expect(await redis.pttl(key), key).toBeGreaterThan(0);
});
