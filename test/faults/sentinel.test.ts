import { describe } from 'vitest';
import { recordingJob } from '../support/jobs.ts';
import { itemsOf, programPath, PROMPTLY_MS, range, test, timed, until } from './rig.ts';

const urlOf = (...sentinels) =>
  `redis+sentinel://${sentinels.map(({ port }) => `127.0.0.1:${port}`).join()}/main`;

const watch = (rig, master, ...more) =>
  rig.sentinel(`sentinel monitor main 127.0.0.1 ${master.port} 1`, ...more);

async function replicated(rig, downAfterMs) {
  const master = await rig.redis('--repl-diskless-sync-delay', '0');
  const replica = await rig.redis('--replicaof', '127.0.0.1', String(master.port));
  await until(async () => (await replica.call('info', 'replication')).includes('master_link_status:up'));
  const timing = [
    `sentinel down-after-milliseconds main ${downAfterMs}`,
    'sentinel failover-timeout main 3000',
  ];
  const sentinel = await watch(rig, master, ...timing);
  await until(async () => (await sentinel.call('sentinel', 'replicas', 'main'))[0]?.includes('ok'));
  const promoted = () =>
    until(
      async () =>
        (await sentinel.call('sentinel', 'get-master-addr-by-name', 'main'))[1] === `${replica.port}`,
    );
  return { master, replica, sentinel, promoted };
}

/** A worker that has run one job, all of which the replica has seen. */
async function settledIn(rig, url, { master, replica }) {
  const client = await rig.client(url);
  const { job, ran } = recordingJob();
  const worker = await rig.worker(client, { jobs: [job] });
  await client.enqueue(job, 'before');
  await until(() => worker.heard.completed.length === 1);
  await master.call('set', 'marker', 'seen');
  await until(() => replica.call('get', 'marker'));
  return { client, job, ran };
}

const isListening = async (server) => (await server.call('pubsub', 'numsub', 'fairturn:wake'))[1] === 1;

describe.concurrent('under Sentinel', () => {
  test('work and wake-ups resume promptly once a dead master is replaced', async ({ rig, expect }) => {
    const servers = await replicated(rig, 1500);
    const { client, job, ran } = await settledIn(rig, urlOf(servers.sentinel), servers);
    await servers.master.kill();
    await servers.promoted();
    const resumed = client
      .enqueue(job, 'after')
      .then(() => until(() => ran.length > 1 && isListening(servers.replica)));
    expect((await timed(resumed)).ms).toBeLessThan(PROMPTLY_MS);
    expect(ran).toEqual(['before', 'after']);
  });

  test('a failover that leaves the old master alive is followed, even by an idle client', async ({
    rig,
    expect,
  }) => {
    const servers = await replicated(rig, 30_000);
    const { master, replica, sentinel, promoted } = servers;
    const { job, ran } = await settledIn(rig, urlOf(sentinel), servers);
    const idle = await rig.client(urlOf(sentinel));
    await idle.queues();
    await sentinel.call('sentinel', 'failover', 'main');
    await promoted();

    const clientsOfMaster = async () =>
      (await master.call('client', 'list'))
        .split('\n')
        .filter((line) => / name= .*cmd=(eval|ping|sub)/.test(line));
    const moved = until(async () => (await clientsOfMaster()).length === 0 && isListening(replica));
    expect((await timed(moved)).ms).toBeLessThan(PROMPTLY_MS);
    expect(await master.call('role')).toContain('master');
    await idle.enqueueMany(job, itemsOf(range(5)));
    await until(() => ran.length === 6);
    expect(await master.call('llen', 'queue:default')).toBe(0);
  });

  test('a sentinel that missed a failover is overruled', async ({ rig, expect }) => {
    const [old, current] = [await rig.redis(), await rig.redis()];
    const stale = await watch(rig, old);
    const fresh = await watch(rig, current, 'sentinel config-epoch main 3');
    fresh.signal('SIGSTOP');
    const client = await rig.client(urlOf(stale, fresh));
    await client.queues();
    fresh.signal('SIGCONT');
    await until(async () => (await client.queues()) && current.call('get', 'fairturn:format'));
    for (const input of range(5)) await client.enqueue('Any', input);
    expect(await current.call('llen', 'queue:default')).toBe(5);
  });

  test('dead and hung sentinels stall nothing, and keep no process alive', async ({ rig, expect }) => {
    const master = await rig.redis();
    const [hung, dead, healthy] = [
      await watch(rig, master),
      await watch(rig, master),
      await watch(rig, master),
    ];
    hung.signal('SIGSTOP');
    await dead.kill();
    const url = urlOf(hung, dead, healthy);
    const { value, ms } = await timed((await rig.client(url)).queues());
    expect(value).toEqual([]);
    // Waiting for the hung one would use up a whole try.
    expect(ms).toBeLessThan(4000);

    expect(await rig.process(programPath('producer'), { url }).exited).toBe(0);
    const worker = rig.workerProcess(url);
    await until(() => worker.notes('end').length === 1);
    worker.kill('SIGTERM');
    expect(await worker.exited).toBe(0);
  });

  test('close leaves no socket', async ({ rig, expect }) => {
    const proxy = await rig.proxy(await watch(rig, await rig.redis()));
    const client = await rig.client(urlOf(proxy));
    await rig.worker(client, { jobs: [recordingJob().job] });
    expect(proxy.openConnections).toBeGreaterThan(0);
    await client.close();
    await until(() => proxy.openConnections === 0);
  });

  test('a wrong name, a missing password and no sentinel are each explained', async ({ rig, expect }) => {
    const sentinel = await watch(rig, await rig.redis(), 'requirepass hunter2');
    const redis = { sentinelPassword: 'hunter2' };
    const ask = async (url, options) => (await rig.client(url, options)).queues();
    expect(await ask(urlOf(sentinel), { redis })).toEqual([]);
    await expect(ask(`${urlOf(sentinel)}x`, { redis })).rejects.toThrow(/No such master/);
    await expect(ask(urlOf(sentinel))).rejects.toThrow(/NOAUTH.*sentinelPassword/);
    await sentinel.kill();
    await expect(ask(urlOf(sentinel), { timeout: '300ms' })).rejects.toThrow(/no sentinel answered/);
  });
});
