// A job that has been in two crashes runs alone. Here the marks are written by hand, so that no process need die.
import { describe } from 'vitest';
import { gatedJob } from '../support/jobs.ts';
import { itemsOf, test, until } from './rig.ts';

async function setUp(rig, jobOptions) {
  const server = await rig.redis();
  const proxy = await rig.proxy(server);
  const client = await rig.client(proxy.url);
  const gated = gatedJob(jobOptions);
  const worker = await rig.worker(client, { jobs: [gated.job], concurrency: 8 });
  const push = (...entries) =>
    server.call(
      'lpush',
      'queue:default',
      ...entries.map((input) => {
        const crashes = input.startsWith('suspect') && { fairturn_crashes: 2 };
        return JSON.stringify({ class: 'Gated', args: [input], jid: input, ...crashes });
      }),
    );
  const holds = (waiting, running) =>
    until(async () => {
      const stats = await client.queue('default').stats();
      return stats.waiting === waiting && stats.running === running;
    });
  return { ...gated, proxy, client, worker, push, holds };
}

describe.concurrent('a suspect', () => {
  test('waits for the running jobs, runs alone, and then lets the rest go in order', async ({
    rig,
    expect,
  }) => {
    const { client, job, started, finish, push, holds } = await setUp(rig);
    await client.enqueueMany(job, itemsOf(['earlier']));
    await until(() => started.length === 1);
    await push('suspect1', 'suspect2', 'a', 'b');
    await holds(3, 2);
    expect(started).toEqual(['earlier']);
    for (const [ending, waiting, next] of [
      ['earlier', 3, 'suspect1'],
      ['suspect1', 2, 'suspect2'],
    ]) {
      finish(ending);
      await until(() => started.at(-1) === next);
      await holds(waiting, 1);
    }
    finish('suspect2');
    await until(() => started.length === 5);
    expect(started).toEqual(['earlier', 'suspect1', 'suspect2', 'a', 'b']);
  });

  test('still runs alone when the store noted that it does, and the reply was lost', async ({
    rig,
    expect,
  }) => {
    const { proxy, client, started, push, holds } = await setUp(rig);
    const lost = proxy.loseReply(/"flag":"a"/);
    await push('suspect', 'a');
    await lost;
    const lostAtMs = Date.now();
    await until(async () => (await client.workers())[0].seenAt > lostAtMs + 1000);
    await holds(1, 1);
    expect(started).toEqual(['suspect']);
  });

  test('that outlives its timeout does not hold up the whole worker', async ({ rig, expect }) => {
    const { started, push } = await setUp(rig, { timeout: '300ms', backoff: () => '1h' });
    await push('suspect', 'a');
    await until(() => started.length === 2);
    expect(started).toEqual(['suspect', 'a']);
  });

  test('that is still waiting is handed back by a stop, unstarted', async ({ rig, expect }) => {
    const { worker, started, push, holds } = await setUp(rig);
    await push('earlier');
    await until(() => started.length === 1);
    await push('suspect');
    // The store counts it as running before the worker has heard of it.
    await until(() => worker.status().busy === 2);
    expect(await worker.stop({ timeout: 0 })).toEqual({
      handedBack: ['earlier', 'suspect'],
      unconfirmed: [],
    });
    await holds(2, 0);
    expect(started).toEqual(['earlier']);
  });
});
