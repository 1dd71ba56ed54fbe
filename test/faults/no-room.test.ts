import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob } from 'fairturn';
import { describe } from 'vitest';
import { recordingJob } from '../support/jobs.ts';
import { deadJobs, itemsOf, programPath, test, timed, until } from './rig.ts';

/** An empty Redis already takes more than this, so draining never makes room. */
const holdOverTheLimit = (server) => server.call('config', 'set', 'maxmemory', '1');

describe.concurrent('Redis at maxmemory', () => {
  test('refuses jobs clearly, and takes them again when a worker has made room', async ({ rig, expect }) => {
    const server = await rig.redis('--maxmemory', '6mb');
    const client = await rig.client(server.url);
    const { job, ran } = recordingJob();
    let accepted = 0;
    const fill = async () => {
      for (; accepted < 1000; accepted++) await client.enqueue(job, 'x'.repeat(20_000));
    };
    const { value: error } = await timed(fill());
    expect(error).toMatchObject({
      code: 'STORE_FULL',
      stored: 'no',
      message: expect.stringMatching(/no room/),
    });

    const worker = await rig.worker(client, { jobs: [job], untilEmpty: true });
    await worker.stopped;
    expect(ran).toHaveLength(accepted);
    expect(worker.heard.error).toEqual([]);
    await client.enqueue(job, 'x'.repeat(20_000));
  });

  test('lets a new worker drain, retry, promote and bury, and then rest', async ({ rig, expect }) => {
    const server = await rig.redis();
    const flaky = defineJob({
      name: 'Flaky',
      retry: 1,
      backoff: () => '50ms',
      run: (failures, { attempt }) => (attempt <= failures ? Promise.reject(new Error('no')) : undefined),
    });
    const queues = { default: { dynamic: true } };
    const items = [...itemsOf([0, 0, 1, 1, 2]), { input: 0, delay: '200ms' }];
    await (await rig.client(server.url, { queues })).enqueueMany(flaky, items);
    await server.call('lpush', 'queue:default', '{"class":"Flaky","args":[0]}');
    await holdOverTheLimit(server);

    const client = await rig.client(server.url, { queues });
    const { heard } = await rig.worker(client, { jobs: [flaky] });
    await until(() => heard.completed.length === 6 && heard.dead.length === 1);
    expect(heard.error).toEqual([]);
    await expect(client.enqueue(flaky, 0)).rejects.toMatchObject({ code: 'STORE_FULL' });

    await server.call('config', 'resetstat');
    const { ms } = await timed(sleep(1500));
    const calls = Number((await server.call('info', 'commandstats')).match(/cmdstat_evalsha:calls=(\d+)/)[1]);
    expect(calls / (ms / 1000)).toBeLessThan(25);
  });

  test("lets a worker with a recurring job start, and recover a dead one's jobs", async ({ rig, expect }) => {
    const server = await rig.redis();
    const client = await rig.client(server.url);
    await client.enqueue('Task', { name: 'orphan', untilAborted: true });
    const victim = rig.workerProcess(server.url, { lease: '1s' });
    await until(() => victim.notes('start').length === 1);
    await holdOverTheLimit(server);
    victim.kill('SIGKILL');

    const [task, tick] = [recordingJob({ name: 'Task' }), recordingJob()];
    await rig.worker(client, { jobs: [task.job, tick.job], schedules: [{ job: tick.job, every: '1s' }] });
    await until(() => task.ran.length === 1);
    await server.call('config', 'set', 'maxmemory', '0');
    await until(() => tick.ran.length > 0);
    expect(task.ran).toMatchObject([{ name: 'orphan' }]);
  });
});

// A limit on the size of a process's files fails its writes as a full disk does, and needs no mount.
const limitFiles = ({ pid }, bytes) => execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`]);

test.concurrent('a full disk under SQLite refuses jobs, and all resumes when there is room', async ({
  rig,
  expect,
  skip,
}) => {
  skip(process.platform !== 'linux', 'only Linux can change the limits of a running process');
  const url = await rig.store('SQLite');
  const client = await rig.client(url);
  const app = rig.process(programPath('steady'), { url });
  await until(() => app.notes('completed').length >= 20);

  // The log is longer than this by now, and the journal of notes stays shorter.
  limitFiles(app, 100_000);
  await until(() => app.notes('refused').length >= 100 && app.notes('error').length > 0);
  const [first, last] = [app.notes('refused')[0], app.notes('refused').at(-1)];
  expect(last).toMatchObject({ code: 'STORE_FULL', stored: 'no' });
  expect((last.cpuMs - first.cpuMs) / (last.atMs - first.atMs)).toBeLessThan(0.5);

  limitFiles(app, 'unlimited');
  await until(() => app.notes('stored').at(-1).name > last.name);
  app.kill('SIGTERM');
  expect(await app.exited).toBe(0);
  expect(app.names('start')).toEqual(app.names('stored'));
  expect(app.notes('error')).toMatchObject([{ code: 'STORE_FULL' }]);
  expect(await client.queue('default').stats()).toMatchObject({ waiting: 0, running: 0 });
  expect(await deadJobs(client)).toEqual([]);
});
