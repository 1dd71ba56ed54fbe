// Costs, budgets, tenant limits, pauses and holds, beside real Sidekiq.
import { describe, expect, test } from 'vitest';
import { drain } from '../support/clients.ts';
import { holdWithJob } from '../support/hold-with-job.ts';
import { numbered, recordingJob, waitingInputs } from '../support/jobs.ts';
import { sharedRedis } from './ruby.ts';

const DYNAMIC = { dynamic: ['default'] };
const HOURLY = { max: 100, per: '1h' };

/** Has each job note when it starts, by the clock of this machine, which Redis shares. */
const NOTE_STARTS = `Record.prepend(Module.new do
  def perform(input)
    Sidekiq.redis { |redis| redis.hset("test:started", input, (Time.now.to_f * 1000).ceil) }
    super
  end
end)`;

test('refuses a queue that has any of the limits, names them, and serves it when they go', async () => {
  const limits = {
    budgeted: { budget: HOURLY },
    rated: { tenantRate: HOURLY },
    both: { rate: HOURLY, tenantBudget: HOURLY },
  };
  const queues = [...Object.keys(limits), 'own'];
  const { client, startSidekiq, idleThreads, expectRanInRuby } = await sharedRedis({
    dynamic: queues.slice(1),
  });
  for (const [queue, settings] of Object.entries(limits)) await client.queue(queue).configure(settings);
  await client.queue('own').tenant('large').configure({ concurrency: 5 });
  for (const queue of [...queues, 'default']) await client.enqueue('Record', queue, { queue, tenant: 'a' });
  const sidekiq = await startSidekiq({ addOn: true, queues: [...queues, 'default'] });
  await expectRanInRuby(['default']);
  await idleThreads(1);

  for (const queue of Object.keys(limits))
    await client.queue(queue).configure({ budget: null, tenantRate: null, rate: null, tenantBudget: null });
  await client.queue('own').tenant('large').configure({ concurrency: null });
  await expectRanInRuby(['default', ...queues]);
  const refusals = sidekiq.stdout.matchAll(/ERROR: Not serving the queue "(\w+)".* keep \((.*)\)/g);
  expect([...refusals].map(([, queue, names]) => [queue, names])).toEqual([
    ['budgeted', 'budget'],
    ['rated', 'tenantRate'],
    ['both', 'rate, tenantBudget'],
    ['own', "a tenant's own"],
  ]);
});

test('serves a queue that was made plain, whose tenant limits then do nothing', async () => {
  const { client, startSidekiq, expectRanInRuby } = await sharedRedis(DYNAMIC);
  await client.queue('default').configure({ tenantRate: { max: 1, per: '1h' } });
  await client.enqueueMany('Record', numbered('a', 3, { tenant: 'a' }));
  await client.queue('default').configure({ dynamic: false });
  await startSidekiq({ addOn: true });
  await expectRanInRuby(['a0', 'a1', 'a2']);
});

describe.each([
  ['a plain queue', [], undefined],
  ['a dynamic queue', ['default'], undefined],
  ['a tenant', ['default'], 'a'],
])('%s', (_, dynamic, tenant) => {
  const handleOf = (client) => (tenant ? client.queue('default').tenant(tenant) : client.queue('default'));

  test('is left alone during a timed pause that begins while Ruby is idle, and served after it', async () => {
    const { client, redis, ruby, startSidekiq, idleThreads, expectRanInRuby } = await sharedRedis({
      dynamic,
    });
    await ruby('nil');
    await startSidekiq({ addOn: true, setup: NOTE_STARTS });
    await idleThreads(1);
    await handleOf(client).pause({ for: '2500ms' });
    const { pausedUntil } = await handleOf(client).stats();
    await ruby('%w[a0 a1].each { |input| Record.set(tenant: "a").perform_async(input) }');
    await expectRanInRuby(['a0', 'a1']);
    expect(Number(await redis.hget('test:started', 'a0'))).toBeGreaterThanOrEqual(pausedUntil.getTime());
  });

  test('is left alone during a hold, after which the job that asked for it goes first', async () => {
    const { client, redis, startSidekiq, expectRanInRuby } = await sharedRedis({ dynamic });
    const until = await holdWithJob(client, tenant ? 'tenant' : 'queue', { tenant, forMs: 4000 });
    await client.enqueue('Record', 'later', { tenant });
    await startSidekiq({ addOn: true, setup: NOTE_STARTS });
    await expectRanInRuby(['holder', 'later']);
    expect(Number(await redis.hget('test:started', 'holder'))).toBeGreaterThanOrEqual(until.getTime());
  });
});

test('serves the other tenants while one is held and one paused, and is woken by a resume', async () => {
  const { client, redis, ruby, startSidekiq, idleThreads, expectRanInRuby } = await sharedRedis(DYNAMIC);
  const queue = client.queue('default');
  await holdWithJob(client, 'tenant', { tenant: 'h' });
  await queue.tenant('p').pause();
  await ruby(`%w[h0 p0 p1 a0 a1 b0].each { |input| Record.set(tenant: input[0]).perform_async(input) }
    Record.set(priority: -1).perform_async("none")`);
  const neverTimeOut = `
    store = Fairturn.const_get(:Store)
    store.send(:remove_const, :WAIT_SECONDS)
    store.const_set(:WAIT_SECONDS, 600)`;
  const sidekiq = await startSidekiq({ addOn: true, setup: neverTimeOut });
  const ran = ['a0', 'b0', 'a1', 'none'];
  await expectRanInRuby(ran);

  for (const [tenant, inputs] of Object.entries({ p: ['p0', 'p1'], h: ['holder', 'h0'] })) {
    await idleThreads(1);
    // The longer wait may outlast the key that asks for a bell.
    await redis.set('fairturn:listening:default', 1);
    await queue.tenant(tenant).resume();
    ran.push(...inputs);
    await expectRanInRuby(ran);
  }
  expect(sidekiq.stdout).not.toContain('ERROR');
  expect(await redis.keys('fairturn:*')).not.toContainEqual(
    expect.stringMatching(/^fairturn:(jobs|running|busy|line|heads|openings|tenants|turns)\b/),
  );
});

test('does not spin on jobs that are held back', async () => {
  const { client, redis, startSidekiq, idleThreads } = await sharedRedis(DYNAMIC);
  await client.enqueueMany('Record', numbered('a', 20, { tenant: 'a' }));
  await client.queue('default').tenant('a').pause({ for: '1h' });
  await startSidekiq({ addOn: true });
  await idleThreads(1);
  const calls = async (command) =>
    Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await redis.info('commandstats'))[1]);
  const [startedMs, waits] = [performance.now(), await calls('brpop')];
  // One wait may be ending as the count begins, and the next must last its two seconds.
  await expect.poll(() => calls('brpop')).toBeGreaterThanOrEqual(waits + 2);
  expect(performance.now() - startedMs).toBeGreaterThan(1500);
  expect(await waitingInputs(client)).toHaveLength(20);
});

test("puts a job cut off by shutdown back at the front of its tenant's, under a pause that came meanwhile", async () => {
  const { client, startSidekiq, expectRanInRuby } = await sharedRedis(DYNAMIC);
  const tenant = client.queue('default').tenant('a');
  await client.enqueueMany('Gated', numbered('a', 3, { tenant: 'a' }));
  const sidekiq = await startSidekiq({ addOn: true });
  await expectRanInRuby(['a0']);
  await tenant.pause();
  sidekiq.kill('SIGTERM');
  expect(await sidekiq.exited).toMatchObject({ status: 0 });
  expect(await tenant.stats()).toMatchObject({ waiting: 3, running: 0, paused: true });

  await tenant.resume();
  const { job, ran } = recordingJob({ name: 'Gated' });
  await drain(client, { jobs: [job] });
  expect(ran).toEqual(['a0', 'a1', 'a2']);
});

test('shares a queue with a TypeScript worker while tenants are paused and resumed, and each job runs once', async () => {
  const { client, ruby, startSidekiq, ranInRuby } = await sharedRedis(DYNAMIC);
  const { job, ran } = recordingJob();
  await startSidekiq({ addOn: true, threads: 3 });
  await client.work({ jobs: [job], concurrency: 1 });
  const inputs = [];
  for (let round = 0; round < 20; round++) {
    const [own, fromRuby] = ['ts', 'rb'].map((side) =>
      numbered(`${side}${round}:`, 20, { tenant: `t${round % 3}` }),
    );
    await client
      .queue('default')
      .tenant(`t${round % 4}`)
      .pause({ for: '30ms' });
    await client.enqueueMany(job, own);
    await ruby(
      `Record.set(tenant: "t${round % 5}").perform_bulk(${JSON.stringify(fromRuby.map(({ input }) => [input]))})`,
    );
    inputs.push(...[...own, ...fromRuby].map(({ input }) => input));
  }
  await expect.poll(async () => [...ran, ...(await ranInRuby())].toSorted()).toEqual(inputs.toSorted());
  expect(Math.min(ran.length, (await ranInRuby()).length)).toBeGreaterThan(0);
});

describe('a cost that Ruby pushes', () => {
  test.for([
    ['a plain queue', { budget: HOURLY }],
    ['a dynamic queue', { dynamic: true, budget: HOURLY }],
    ['a tenant', { dynamic: true, tenantBudget: HOURLY }],
  ])('is spent from the budget of %s, as 1 if it cannot be read', async ([, settings]) => {
    const { client, ruby } = await sharedRedis();
    await client.queue('default').configure(settings);
    const unreadable = [
      '"many"',
      '2.5',
      '0',
      '-3',
      '1_000_001',
      '10**30',
      'nil',
      '{tokens: 5}',
      '[5]',
      'true',
    ];
    // With these ten, the first three fill the budget exactly.
    const costs = ['60', '20.0', '"10"', ...unreadable];
    await ruby(`[${costs.join(', ')}].each_with_index { |cost, n| Record.set(cost: cost, tenant: "a").perform_async(n) }
      Record.set(tenant: "a").perform_async("over")`);
    const shown = (await client.queue('default').peek()).map(({ cost = 1 }) => cost);
    expect(shown).toEqual([60, 20, 10, ...unreadable.map(() => 1), 1]);

    const { job, ran } = recordingJob();
    await client.enqueue(job, 'marker', { queue: 'after' });
    await client.work({ jobs: [job], concurrency: 1, queues: [{ name: 'default', tier: 1 }, 'after'] });
    await expect.poll(() => ran).toEqual([...costs.keys(), 'marker']);
    expect(await waitingInputs(client)).toEqual(['over']);
  });

  test("puts off its tenant's next turn on a Ruby worker", async () => {
    const { ruby, startSidekiq, ranInRuby } = await sharedRedis(DYNAMIC);
    await ruby(`3.times { Record.set(tenant: "dear", cost: 10).perform_async("dear") }
      30.times { Record.set(tenant: "cheap").perform_async("cheap") }`);
    await startSidekiq({ addOn: true });
    await expect.poll(ranInRuby).toHaveLength(33);
    const places = (await ranInRuby()).flatMap((tenant, place) => (tenant === 'dear' ? [place] : []));
    expect(places).toEqual([0, 11, 22]);
  });
});
