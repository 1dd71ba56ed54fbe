import { connect } from 'fairturn';
import { recordingJob } from '../support/jobs.ts';
import { test } from './rig.ts';

test('?prefix= in a Redis URL means the same as the option', async ({ rig, expect }) => {
  const server = await rig.redis();
  const url = `${server.url}/0?prefix=my%20app:`;
  const { job, ran } = recordingJob();
  await (await rig.client(server.url, { prefix: 'my app:' })).enqueue(job, 'found');
  const client = await rig.client(url);
  await (await rig.worker(client, { jobs: [job], untilEmpty: true })).stopped;
  expect(ran).toEqual(['found']);
  expect(client.url).toBe(url);
  expect((await server.call('keys', '*')).filter((key) => !key.startsWith('my app:'))).toEqual([]);

  await expect(connect({ url, prefix: 'other:' })).rejects.toThrow(/prefix differs/);
  await expect(connect({ url: `${url}&db=1` })).rejects.toThrow(/query other than/);
  await expect(connect({ url: `${server.url}?prefix=a@127.0.0.1:1` })).rejects.toThrow(/%40/);
});
