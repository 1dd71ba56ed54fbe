import { defineJob } from 'fairturn';
import { createTestClient } from 'fairturn/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { doublingJob, items, parentJob, stateOf, upTo } from '../support/flows.ts';

const START = new Date('2030-01-01T00:00Z');

/** A client that works a parent with this handler, and a child that doubles and fails for a negative input. */
async function open(run, { others = [], ...childOptions } = {}) {
  const { job: double, failing, ran } = doublingJob(childOptions);
  failing.add(-1);
  const parent = parentJob((input, job) => run(job, double, input));
  const client = await createTestClient({ now: START, worker: { jobs: [parent, double, ...others] } });
  onTestFinished(() => client.close());
  return { client, parent, double, ran, failing };
}

const outcomes = (runs) => runs.map(({ job, result, error }) => [job.name, error?.message ?? result]);

describe('run', () => {
  test('calls each step at every run, and stores nothing', async () => {
    let calls = 0;
    const { client, parent } = await open(async (job) => [
      await job.step('a', () => ++calls),
      await job.step('b', async () => ++calls),
    ]);
    expect([await client.run(parent), await client.run(parent)]).toEqual([
      [1, 2],
      [3, 4],
    ]);
    expect(await (await client.core.ready()).journals.ids('')).toEqual([]);
  });

  test('holds steps to their rules', async () => {
    const { client, parent } = await open((job) => job.step('a', () => ({ at: new Date() })));
    await expect(client.run(parent)).rejects.toThrow('value.at is an instance of Date');
  });

  test.each([
    ['child', (job, double) => job.child('a', double, 1)],
    ['children', (job, double) => job.children('a', double, items([1]))],
    ['sleep', (job) => job.sleep('a', '1s')],
  ])('refuses job.%s, whatever the handler catches', async (method, wait) => {
    const { client, parent } = await open((job, double) => wait(job, double).catch(() => 'caught'));
    await expect(client.run(parent)).rejects.toMatchObject({
      code: 'FLOW_INVALID',
      message: expect.stringContaining(`job.${method}. Enqueue the job, and call drain.`),
    });
    expect(await client.enqueued()).toEqual([]);
  });
});

describe('drain', () => {
  test.each([1, 10])('runs a whole flow with %i slots, and lists each job once', async (concurrency) => {
    const middle = defineJob({
      name: 'Middle',
      run: async (_, job) =>
        (await job.children('leaves', 'Double', items(upTo(300)), { queue: 'kids' })).at(-1),
    });
    const { client, parent } = await open((job) => job.children('middles', middle, [{}, {}]), {
      others: [middle],
    });
    await client.enqueue(parent);
    const runs = await client.drain({ concurrency });
    expect([runs.length, outcomes(runs).at(-1)]).toEqual([603, ['Parent', [598, 598]]]);
  });

  test('ends each sleep at its own moment', async () => {
    const { client, parent } = await open(async (job, double) => {
      const hours = [];
      for (const round of upTo(3)) {
        await job.child(`kid-${round}`, double, round, { delay: '1h' });
        await job.sleep(`nap-${round}`, '1d');
        hours.push(await job.step(`time-${round}`, () => (client.now() - START) / 3_600_000));
      }
      return hours;
    });
    const id = await client.enqueue(parent);
    expect(await client.drain()).toEqual([]);
    await client.drain({ for: '74h' });
    expect(await stateOf(client, id)).toBe('scheduled');
    expect(outcomes(await client.drain({ for: '1h' }))).toEqual([['Parent', [25, 50, 75]]]);
  });

  test('ends a sleep that runs beside a child, and one that advance has passed', async () => {
    const { client, parent } = await open(async (job, double) => {
      const [, doubled] = await Promise.all([
        job.sleep('a', '2h'),
        job.child('b', double, 1, { delay: '1h' }),
      ]);
      await job.sleep('c', new Date('2030-02-01T00:00Z'));
      return doubled;
    });
    await client.enqueue(parent);
    await client.drain({ for: '2h' });
    await client.assertEnqueued(parent, { at: new Date('2030-02-01T00:00Z') });
    await client.advance('31d');
    expect(outcomes(await client.drain())).toEqual([['Parent', 2]]);
  });

  test.each([0, false])('goes on past a failure that the parent catches, with retry %s', async (retry) => {
    const { client, parent } = await open(
      (job, double) => job.child('a', double, -1).catch(() => 'made up'),
      {
        retry,
      },
    );
    await client.enqueue(parent);
    expect(outcomes(await client.drain())).toEqual([
      ['Double', 'no -1'],
      ['Parent', 'made up'],
    ]);
  });

  test('goes on past a settled failure, also if the parent then sleeps', async () => {
    const { client, parent, ran } = await open(async (job, double) => {
      await job.children('a', double, items([-1, 2]), { settled: true });
      await job.sleep('b', '1h');
    });
    const id = await client.enqueue(parent);
    await client.drain();
    expect([ran, await stateOf(client, id)]).toEqual([[-1, 2], 'scheduled']);
  });

  test('rejects with the failure of a parent that did not catch, and goes on after its retry', async () => {
    const { client, parent, failing } = await open((job, double) =>
      job.children('a', double, items([-1, 2])),
    );
    const id = await client.enqueue(parent);
    await expect(client.drain()).rejects.toMatchObject({
      code: 'CHILD_FAILED',
      message: expect.stringContaining('RangeError: no -1'),
    });
    failing.clear();
    await client.job(id).retry();
    expect(outcomes(await client.drain()).at(-1)).toEqual(['Parent', [-2, 4]]);
  });

  test("rejects with a child's failure that has not reached its parent", async () => {
    const { client, parent } = await open((job, double) =>
      job.children('a', double, [{ input: -1 }, { input: 2, delay: '1h' }], { settled: true }),
    );
    await client.enqueue(parent);
    await expect(client.drain()).rejects.toThrow(RangeError);
  });

  test('rejects when a child fails and will be retried, unless failures are allowed', async () => {
    const { client, parent } = await open(
      (job, double) => job.child('a', double, -1).catch(() => 'made up'),
      {
        retry: 2,
      },
    );
    await client.enqueue(parent);
    await expect(client.drain({ for: '1d' })).rejects.toThrow(RangeError);
    const runs = await client.drain({ for: '1d', allowFailures: true });
    expect(runs.map(({ job }) => job.state)).toEqual(['retrying', 'dead', 'completed']);
  });

  test('rejects for misuse in a child, whatever its parent catches', async () => {
    const hasty = defineJob({ name: 'Hasty', run: (_, job) => void job.sleep('a', '1h') });
    const { client, parent } = await open((job) => job.child('a', hasty).catch(() => {}), {
      others: [hasty],
    });
    await client.enqueue(parent);
    await expect(client.drain()).rejects.toMatchObject({ code: 'FLOW_INVALID' });
  });

  test('takes another handler for a child', async () => {
    const { client, parent, double } = await open((job, child) => job.child('a', child, 1));
    await client.enqueue(parent);
    const runs = await client.drain({ jobs: [parent, double.handle(() => 'canned')] });
    expect(runs.at(-1).result).toBe('canned');
  });
});

test('runNext walks through a flow, a run at a time', async () => {
  const { client, parent } = await open(async (job, double) => {
    await job.children('a', double, items([1, 2]));
    await job.sleep('b', '1h');
  });
  await client.enqueue(parent);
  const seen = [];
  const middleware = [({ job }, next) => (seen.push(job.name), next())];
  const runs = [];
  for (let run; (run = await client.runNext({ middleware })); ) runs.push(run);
  expect(runs).toMatchObject([
    { suspended: true, job: { state: 'blocked', steps: [{ name: 'a', state: 'pending' }] } },
    { result: 2 },
    { result: 4 },
    { suspended: true, job: { state: 'scheduled' } },
  ]);
  expect(seen).toEqual(['Parent', 'Double', 'Double', 'Parent']);
});

test("runNext rejects with a child's failure, since the parent has yet to run", async () => {
  const { client, parent } = await open((job, double) => job.child('a', double, -1).catch(() => 'made up'));
  await client.enqueue(parent);
  await client.runNext();
  await expect(client.runNext()).rejects.toThrow(RangeError);
  expect((await client.runNext()).result).toBe('made up');
});

test('a parent counts as enqueued until it ends, and its children are matched by parentId', async () => {
  const { client, parent, double } = await open((job, child, input) => job.child('a', child, input));
  const [first, second] = await client.enqueueMany(parent, items([1, 2]));
  await client.drain({ queues: ['default'] });
  expect(await client.enqueued(parent)).toMatchObject([{ state: 'blocked' }, { state: 'blocked' }]);
  expect(await client.enqueued(double, { parentId: second })).toMatchObject([{ input: 2 }]);
  const { message } = await client
    .assertEnqueued(double, { input: 2, parentId: first })
    .catch((error) => error);
  expect(message).toContain(`Double 2 (queue 'kids', priority 0, child of ${second}, due now)`);
  expect(message).toContain("Parent 1 (queue 'default', priority 0, blocked)");
  await client.drain();
  await client.assertNotEnqueued(parent);
});
