import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { gatedJob, recordingJob, waitingInputs } from '../support/jobs.ts';
import { deadJobs, itemsOf, logged, range, STORES, test, until } from './rig.ts';

const DYNAMIC = { queues: { default: { dynamic: true } } };

describe.concurrent.each(STORES)('%s', (kind) => {
  test("a killed worker's jobs return within the lease and 5 s, at their rank", async ({ rig, expect }) => {
    const url = await rig.store(kind);
    const client = await rig.client(url, DYNAMIC);
    const add = (name, priority) => client.enqueue('Task', { name, untilAborted: true }, { priority });
    for (const [name, priority] of Object.entries({ a: 9, b: 5, c: 5, d: 5, e: 1 }))
      await add(name, priority);
    const victim = rig.workerProcess(url, { concurrency: 3, lease: '1s' });
    await until(() => victim.notes('start').length === 3);
    await add('between', 7);
    await rig.worker(client, { jobs: [], queues: ['elsewhere'] });

    victim.kill('SIGKILL');
    const killedAtMs = Date.now();
    await until(() => logged(client, /Recovered 3 jobs/).length === 1);
    expect(Date.now() - killedAtMs).toBeLessThan(1000 + 5000);
    const waiting = await client.queue('default').peek();
    expect(waiting.map(({ input }) => input.name)).toEqual(['a', 'between', 'b', 'c', 'd', 'e']);
    expect(waiting.map(({ attempt }) => attempt)).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test('after kill -9 of a busy worker, another finishes every job', async ({ rig, expect }) => {
    const url = await rig.store(kind);
    const client = await rig.client(url);
    const held = { name: 'held', untilAborted: true };
    await client.enqueueMany('Task', itemsOf([held, ...range(1000).map((name) => ({ name, ms: 20 }))]));
    const victim = rig.workerProcess(url, { concurrency: 10, lease: '1s' });
    await until(() => victim.notes('completed').length > 20);
    victim.kill('SIGKILL');
    await victim.exited;

    const { job, ran } = recordingJob({ name: 'Task' });
    await (await rig.worker(client, { jobs: [job], untilEmpty: true, lease: '1s' })).stopped;
    const rescued = ran.map(({ name }) => name);
    expect(new Set([...victim.names('end'), ...rescued])).toEqual(new Set(['held', ...range(1000)]));
    expect(victim.names('start').filter((name) => rescued.includes(name)).length).toBeLessThanOrEqual(10);
    expect(victim.names('completed').filter((name) => rescued.includes(name))).toEqual([]);
  });

  test('a frozen worker wakes to aborted signals, and its late results change nothing', async ({
    rig,
    expect,
  }) => {
    const url = await rig.store(kind);
    const client = await rig.client(url);
    const untilFile = join(rig.folder(), 'go');
    const ids = await client.enqueueMany(
      'Task',
      itemsOf([
        { name: 'succeeds', untilAborted: true },
        { name: 'throws', untilAborted: true, thenThrow: true },
        // Its timer is overdue on waking, so this result is sent before the worker knows what it has lost.
        { name: 'hurries', untilFile, thenThrow: true },
      ]),
    );
    const sleeper = rig.workerProcess(url, { concurrency: 3, lease: '1s' });
    await until(() => sleeper.notes('start').length === 3);
    await rig.freeze(sleeper, url);
    const { job, running, finish } = gatedJob({ name: 'Task' });
    const heir = await rig.worker(client, { jobs: [job], lease: '1s' });
    await until(() => running.size === 3);

    writeFileSync(untilFile, '');
    sleeper.kill('SIGCONT');
    await until(() => sleeper.notes('end').length === 3);
    sleeper.kill('SIGTERM');
    expect(await sleeper.exited).toBe(0);
    for (const name of ['succeeds', 'throws'])
      expect(sleeper.notes('abort')).toContainEqual(expect.objectContaining({ name, code: 'LEASE_LOST' }));
    expect([...sleeper.notes('completed'), ...sleeper.notes('failed')]).toEqual([]);
    for (const id of ids) expect(await client.job(id).get()).toMatchObject({ state: 'running', attempt: 1 });
    for (const input of running.keys()) finish(input);
    await until(() => heir.heard.completed.length === 3);
    expect(await waitingInputs(client)).toEqual([]);
  });

  test('a job that kills its process ends dead, and its neighbours finish', async ({ rig, expect }) => {
    const url = await rig.store(kind);
    const client = await rig.client(url, DYNAMIC);
    const poison = await client.enqueue('Task', { name: 'poison', crash: true }, { priority: 99 });
    await client.enqueueMany(
      'Task',
      range(10).map((name) => ({ input: { name, ms: 200 }, retry: 0 })),
    );
    // Each start waits for the recovery, so that the same neighbours are beside the poison each time.
    await rig.worker(client, { jobs: [], queues: ['elsewhere'], lease: '1s' });
    const lives = [];
    do {
      await until(async () => (await client.queue('default').stats()).running === 0);
      lives.push(rig.workerProcess(url, { concurrency: 5, lease: '1s', untilEmpty: true }));
    } while ((await lives.at(-1).exited) === 'SIGKILL' && lives.length < 6);

    expect(lives.map((life) => life.names('start')).slice(0, -1)).toEqual([
      ['poison', 0, 1, 2, 3],
      ['poison', 0, 1, 2, 3],
      ['poison'],
    ]);
    expect(lives.at(-1).names('completed').toSorted()).toEqual(range(10));
    expect(
      lives
        .at(-1)
        .notes('end')
        .map(({ attempt }) => attempt),
    ).toEqual(range(10).fill(1));
    expect(await deadJobs(client)).toMatchObject([
      { id: poison, priority: 99, error: { message: expect.stringMatching(/crashed its worker.* 3 times/) } },
    ]);
  });
});
