import { programPath, range, STORES, test, until } from './rig.ts';

const PER_MS = 5000;
const WINDOWS = 3;
const TENANTS = ['a', 'b', 'c'];
const COSTS = [1, 9, 3, 2, 7, 4, 2];
const CONCURRENCY = 5;

/** Each of these alone allows about 120 jobs in a window. */
const TIGHT = { rate: 120, budget: 480, tenantRate: 40, tenantBudget: 160 };

const limitsWith = (tightest) =>
  Object.fromEntries(
    Object.entries(TIGHT).map(([name, max]) => [
      name,
      { max: name === tightest ? max : max * 1.25, per: `${PER_MS}ms` },
    ]),
  );

/** The claims that count against a limit, as one log or one for each tenant. */
function logsOf(claims, limit) {
  const log = claims.map(({ claimedAtMs, tenant, cost }) => ({
    tenant,
    atMs: claimedAtMs,
    amount: /budget/i.test(limit) ? cost : 1,
  }));
  return limit.startsWith('tenant')
    ? TENANTS.map((name) => log.filter(({ tenant }) => tenant === name))
    : [log];
}

const spentIn = (log, fromMs, forMs) =>
  log.reduce((sum, { atMs, amount }) => sum + (atMs >= fromMs && atMs < fromMs + forMs ? amount : 0), 0);
const fullestOf = (log) => Math.max(...log.map(({ atMs }) => spentIn(log, atMs, PER_MS)));

// FAIRTURN_TEST_RUNS above 1 tries each limit as the tightest on each store.
const CASES =
  Number(process.env.FAIRTURN_TEST_RUNS) > 1
    ? STORES.flatMap((kind) => Object.keys(TIGHT).map((limit) => [kind, limit]))
    : [
        ['SQLite', 'tenantBudget'],
        ['Redis', 'budget'],
      ];

test.concurrent.for(CASES)(
  '%s: four workers that are killed and replaced exceed no limit, and use up the %s',
  async ([kind, tightest], { rig, expect, annotate }) => {
    const url = await rig.store(kind);
    const limits = limitsWith(tightest);
    const client = await rig.client(url, { queues: { default: { dynamic: true, ...limits } } });
    const queue = client.queue('default');
    const spawn = () =>
      rig.process(programPath('metered'), { url, work: { concurrency: CONCURRENCY, lease: '5s' } });
    const workers = range(4).map(spawn);
    const notes = (what) => workers.flatMap((worker) => worker.notes(what));
    await until(() => notes('ready').length === 4);

    const jobs = range(130 * (WINDOWS + 1)).map((name) => ({
      input: { name, ms: 40 },
      tenant: TENANTS[name % TENANTS.length],
      cost: COSTS[name % COSTS.length],
    }));
    await queue.pause();
    await client.enqueueMany('Task', jobs);
    await queue.resume();

    // A worker gets about 30 jobs in a window, so these die at different points of different windows.
    const victims = workers.slice(0, 3);
    for (const [index, victim] of victims.entries()) {
      await until(() => victim.notes('claim').length >= 8 + index * 25);
      victim.kill('SIGKILL');
      workers.push(spawn());
    }
    await until(async () => {
      const { waiting, running } = await queue.stats();
      return waiting + running === 0;
    });

    const claims = notes('claim');
    for (const [limit, { max }] of Object.entries(limits)) {
      const fullest = Math.max(...logsOf(claims, limit).map(fullestOf));
      await annotate(`${limit}: at most ${fullest} of ${max}`);
      expect(fullest, limit).toBeLessThanOrEqual(max);
    }

    // Every tenant had work waiting throughout these windows, since the limit allows no more.
    const fromMs = Math.min(...claims.map(({ claimedAtMs }) => claimedAtMs));
    const logs = logsOf(claims, tightest);
    const spent = logs.reduce((sum, log) => sum + spentIn(log, fromMs, WINDOWS * PER_MS), 0);
    const used = spent / (logs.length * WINDOWS * limits[tightest].max);
    await annotate(`used ${(used * 100).toFixed(1)}% of the ${tightest}`);
    expect(used).toBeGreaterThanOrEqual(0.9);

    const calls = notes('start').map(({ name }) => name);
    const cutOff = victims.flatMap((victim) =>
      victim.names('start').filter((name) => !victim.names('completed').includes(name)),
    );
    const countIn = (names, name) => names.filter((other) => other === name).length;
    await annotate(`${calls.length} calls for ${jobs.length} jobs, ${cutOff.length} cut off`);
    expect(new Set(calls).size).toBe(jobs.length);
    expect(calls.filter((name) => countIn(calls, name) > 1 + countIn(cutOff, name))).toEqual([]);
  },
);
