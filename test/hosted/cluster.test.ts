import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe } from 'vitest';
import { declaredKeys } from '../../dist/store/redis/slot.js';
import { unusedPort } from '../chaos/children.mjs';
import { CALLS, LossyProxy } from '../chaos/proxy.mjs';
import { programPath, range, until } from '../faults/rig.ts';
import { gatedJob } from '../support/jobs.ts';
import { sharedCluster } from '../support/redis-server.ts';
import { failure, failureOf, test, withNames, withoutPolls, workerOn } from './rig.ts';

withoutPolls();
withNames({});

const NO_PREFIX = '{fairturn}:';

describe.concurrent('on a cluster', () => {
  const shared = sharedCluster();

  test.for([
    [undefined, NO_PREFIX],
    ['shop:', '{shop:}'],
    ['eu:{mail}:', 'eu:{mail}:'],
    ['{}', '{{}}'],
    ['a}b{', '{a}b{}'],
  ])('the prefix %s puts the whole store in the slot of %s', async ([prefix, tagged], { rig, expect }) => {
    const cluster = shared();
    const { producer, isWoken } = await workerOn(rig, cluster.url, { prefix });
    await isWoken();
    await producer.enqueue('Any', 1, { queue: '{other}' });
    const slot = await cluster.slotOf(tagged);
    const keys = await (await cluster.masterOf(slot)).call('cluster', 'getkeysinslot', slot, 1000);
    expect(keys).toEqual(expect.arrayContaining([`${tagged}queue:{other}`, `${tagged}fairturn:format`]));
  });

  test('different prefixes spread over the masters', async ({ rig, expect }) => {
    const { url, nodes } = shared();
    for (const index of range(9)) await (await rig.client(url, { prefix: `spread${index}` })).enqueue('Any');
    const held = await Promise.all(nodes.map((node) => node.call('keys', '{spread*}queue:default')));
    expect(held.flat()).toHaveLength(9);
    expect(held).not.toContainEqual([]);
  });

  test('a call whose reply is lost is sent again by fairturn alone, and stores its job once', async ({
    rig,
    expect,
    onTestFinished,
  }) => {
    const proxy = await LossyProxy.start(...shared().nodes.map(({ port }) => port));
    onTestFinished(() => proxy.close());
    const options = { prefix: 'lossy', redis: { natMap: proxy.natMap } };
    const { producer, job, ran, completed, worker } = await workerOn(rig, proxy.clusterUrl, options);
    const lost = [CALLS.enqueue, CALLS.settle].map((call) => proxy.loseReply(call));
    await completed(await producer.enqueue(job, 'once'));
    await Promise.all(lost);
    expect(ran).toEqual(['once']);
    // Had the driver sent the worker's call again, the worker would not have heard of the loss.
    expect(worker.heard.error).toMatchObject([{ code: 'STORE_UNAVAILABLE' }]);
    expect(await producer.queue('default').peek()).toEqual([]);
  });

  test('nodes that are dead, hung or unknown to DNS stall nothing, and keep no process alive', async ({
    rig,
    expect,
    onTestFinished,
  }) => {
    const sockets = new Set();
    const hung = createServer((socket) =>
      sockets.add(socket.resume().on('close', () => sockets.delete(socket))),
    );
    await once(hung.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void hung.close());
    const hungNode = `127.0.0.1:${hung.address().port}`;
    const url = `${shared().url},${hungNode},127.0.0.1:${await unusedPort()}?prefix=exits`;

    expect(await (await rig.client(url.replace('://', '://gone.test,'))).schedules()).toEqual([]);
    expect(await rig.process(programPath('producer'), { url }).exited).toBe(0);
    const worker = rig.workerProcess(url);
    await until(() => worker.notes('end').length === 1);
    worker.kill('SIGTERM');
    expect(await worker.exited).toBe(0);

    // With this timeout, only `close` can end the wait.
    const waiting = await rig.client(`redis+cluster://${hungNode}`, { timeout: '1h' });
    await until(() => sockets.size === 0);
    const starting = waiting.work({ jobs: [gatedJob().job] });
    await until(() => sockets.size > 0);
    await (await starting).stop({ timeout: 0 });
    void waiting.close();
    await until(() => sockets.size === 0);
  });

  test('the lease thread finds the same store', async ({ rig, expect }) => {
    const cluster = shared();
    const url = `${cluster.url}?prefix=blocked`;
    const release = join(rig.folder(), 'release');
    await (await rig.client(url)).enqueue('Task', { name: 'blocks', blockUntilFile: release });
    const worker = rig.workerProcess(url, { lease: '2s' });
    await until(() => worker.notes('start').length === 1);
    const master = await cluster.masterOf(await cluster.slotOf('blocked'));
    const leaseEnd = async () =>
      Number((await master.call('zrange', '{blocked}fairturn:leases', 0, 0, 'withscores'))[1]);
    const before = await leaseEnd();
    await until(async () => (await leaseEnd()) > before + 1000);
    writeFileSync(release, '');
    await until(() => worker.notes('completed').length === 1);
    expect(worker.names('start')).toEqual(['blocks']);
  });

  test('a URL of the wrong kind is told the right one', async ({ rig, expect }) => {
    const cluster = shared();
    const owner = await cluster.masterOf(await cluster.slotOf('tagged'));
    const { url } = cluster.nodes.find((node) => node !== owner);
    for (const plain of [url, `${url}?prefix={tagged}`])
      expect((await failureOf(rig, plain)).message).toMatch(/is a Redis Cluster\. Write redis\+cluster:\/\//);
    // Valkey's clusters have databases, though as a rule only one.
    expect((await failureOf(rig, `${url}/1`)).message).toMatch(/is a Redis Cluster|DB index is out of range/);
    expect(await failureOf(rig, (await rig.redis()).url.replace('redis', 'valkey+cluster'))).toEqual(
      failure(expect, 'STORE_REFUSED', /is not a cluster.*Take \+cluster out/),
    );
  });

  test('a node that is announced at an address out of reach is named', async ({ rig, expect }) => {
    const away = { host: '127.0.0.1', port: await unusedPort() };
    const [seed, ...others] = shared().nodes;
    const natMap = Object.fromEntries(others.map(({ port }) => [`127.0.0.1:${port}`, away]));
    const url = `redis+cluster://127.0.0.1:${seed.port}?prefix={a}`;
    expect(await failureOf(rig, url, { redis: { natMap } })).toEqual(
      failure(expect, 'STORE_UNAVAILABLE', `its node 127.0.0.1:${away.port} is running, and can be reached`),
    );
  });

  test('of one node, which knows no address of its own, work gets done', async ({
    rig,
    startCluster,
    expect,
  }) => {
    const { run, ran } = await workerOn(rig, (await startCluster({ masters: 1 })).url);
    await run('alone');
    expect(ran).toEqual(['alone']);
  });
});

describe.concurrent("while the store's slot moves", () => {
  /** One job waits, and every key but those in `left` has gone to the other node. */
  async function halfMoved(rig, cluster, left) {
    const id = await (await rig.client(cluster.url)).enqueue('Record', 'precious');
    const move = await cluster.beginMove(await cluster.slotOf(NO_PREFIX));
    await move.carry((await move.keysLeft()).filter((key) => !left.includes(key)));
    return { id, ...move };
  }

  test('no script runs, whichever keys have left, and then the job and the wake-ups are there', async ({
    rig,
    startCluster,
    expect,
  }) => {
    const cluster = await startCluster();
    const { producer, worker, isWoken } = await workerOn(rig, cluster.url);
    await isWoken();
    const id = await producer.enqueue('Any', 'precious', { queue: 'other' });
    const { from, to, keysLeft, carry, finish } = await cluster.beginMove(await cluster.slotOf(NO_PREFIX));
    await Promise.all([from, to].map((node) => node.call('config', 'resetstat')));

    const [stamp] = declaredKeys(NO_PREFIX);
    for (const leaving of [[`${NO_PREFIX}queue:other`], [stamp]]) {
      await carry(leaving);
      expect(await failureOf(rig, cluster.url)).toEqual(
        failure(expect, 'STORE_UNAVAILABLE', /is moving the store to another node/),
      );
    }
    expect(await keysLeft()).not.toEqual([]);
    await until(() => worker.heard.error.length > 0);
    for (const node of [from, to])
      expect(await node.call('info', 'commandstats')).not.toMatch(/cmdstat_eval\w*:calls=[1-9]/);

    await finish();
    await isWoken();
    expect(await producer.queue('other').peek()).toMatchObject([{ id, input: 'precious' }]);
  });

  test.for([
    ['both of the keys that fairturn declares', 2, /^TRYAGAIN/, ['precious']],
    ['only the one that exists', 1, /non local key|migrated/, []],
  ])(
    'a script that takes a job and declares %s',
    async ([, count, refusal, expected], { rig, startCluster, expect }) => {
      const cluster = await startCluster();
      const keys = declaredKeys(NO_PREFIX).slice(0, count);
      const list = `${NO_PREFIX}queue:default`;
      const { from, finish } = await halfMoved(rig, cluster, [keys[0], list]);
      const take = "#!lua\nredis.call('SADD', ARGV[2], redis.call('RPOP', ARGV[1]))";
      await expect(from.call('eval', take, count, ...keys, list, `${NO_PREFIX}queues`)).rejects.toThrow(
        refusal,
      );
      await finish();
      const waiting = await (await rig.client(cluster.url)).queue('default').peek();
      expect(waiting.map(({ input }) => input)).toEqual(expected);
    },
  );

  test("fairturn's own scripts break off halfway once the key that must be absent exists", async ({
    rig,
    startCluster,
    expect,
  }) => {
    const cluster = await startCluster();
    const keys = declaredKeys(NO_PREFIX);
    await (await cluster.masterOf(await cluster.slotOf(NO_PREFIX))).call('set', keys[1], '');
    await halfMoved(rig, cluster, keys);
    expect((await failureOf(rig, cluster.url)).message).toMatch(/non local key|migrated/);
  });

  test('a worker listens on the new node, since the old one may leave the cluster', async ({
    rig,
    startCluster,
    expect,
  }) => {
    const cluster = await startCluster();
    const { isWoken } = await workerOn(rig, cluster.url);
    await isWoken();
    const { from, to, finish } = await cluster.beginMove(await cluster.slotOf(NO_PREFIX));
    await finish();
    const listeners = async (node) => (await node.call('pubsub', 'numsub', `${NO_PREFIX}fairturn:wake`))[1];
    await until(async () => (await listeners(to)) === 1);
    await isWoken();
    expect(await listeners(from)).toBe(0);
  });
});

describe.concurrent('through a failover', () => {
  test("jobs and wake-ups survive one that is planned, and a crash of the URL's only node", async ({
    rig,
    startCluster,
    expect,
  }) => {
    const cluster = await startCluster({ replicated: true });
    const slot = await cluster.slotOf(NO_PREFIX);
    const first = await cluster.masterOf(slot);
    const url = `redis+cluster://127.0.0.1:${first.port}`;
    const { client, isWoken } = await workerOn(rig, url, { timeout: '30s' });
    const { job, started, finish } = gatedJob({ queue: 'long' });
    const holder = await rig.worker(client, { jobs: [job] });
    await client.enqueue(job, 'held');
    await until(() => started.length === 1);
    await isWoken();

    await cluster.failOver(slot);
    await isWoken();
    expect(await cluster.failOver(slot)).toBe(first);
    await cluster.crash(slot);
    await isWoken();
    finish('held');
    await until(() => holder.heard.completed.length === 1);
    expect(started).toEqual(['held']);
  });
});
