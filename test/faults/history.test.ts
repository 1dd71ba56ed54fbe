import { expect } from 'vitest';
import { sized } from '../support/effort.ts';
import { itemsOf, programPath, range, STORES, test, until } from './rig.ts';

const JOBS = sized(10_000, 100_000);
/** Every job has a last run, and one in fifty fails before it. */
const RUNS = JOBS + JOBS / 50;
const SLOTS = 100;

test.for(STORES)(
  "history on %s agrees with three workers' ledgers, less what a killed one had not reported",
  async (kind, { rig }) => {
    const url = await rig.store(kind);
    const client = await rig.client(url);
    const workers = range(3).map(() => rig.process(programPath('counted'), { url }));
    const [killed, ...survivors] = workers;
    const add = () => client.enqueueMany('Counted', itemsOf(range(JOBS / 2)));
    const left = async () => {
      const { waiting, running } = await client.queue('default').stats();
      return waiting + running;
    };
    await until(async () => (await client.workers()).length === 3);
    await add();
    await until(async () => (await left()) < JOBS / 10);
    killed.kill('SIGKILL');
    await killed.exited;
    // On Postgres its last heartbeat may still be waiting for the store's lock. Any write waits behind that.
    await client.queue('default').resume();
    const { seenAt } = await until(async () =>
      (await client.workers()).find(({ pid }) => pid === killed.pid),
    );
    await add();
    await until(async () => (await left()) === 0);
    for (const worker of survivors) worker.kill('SIGTERM');
    await Promise.all(survivors.map(({ exited }) => exited));

    const buckets = await client.history();
    for (const event of ['completed', 'failed', 'dead']) {
      const counted = buckets.reduce((sum, bucket) => sum + bucket[event], 0);
      const ofSurvivors = survivors.flatMap((worker) => worker.notes(event)).length;
      const ofKilled = killed.notes(event).map(({ atMs }) => atMs - seenAt);
      // Those within a few milliseconds of its last heartbeat may have come before it or after.
      expect(counted - ofSurvivors, event).toBeGreaterThanOrEqual(ofKilled.filter((ms) => ms < -5).length);
      expect(counted - ofSurvivors, event).toBeLessThanOrEqual(ofKilled.filter((ms) => ms <= 5).length);
    }
    // The ledger itself lacks only what the killed worker had in its slots.
    const noted = workers.flatMap((worker) => [...worker.notes('completed'), ...worker.notes('failed')]);
    expect(RUNS - noted.length).toBeLessThanOrEqual(SLOTS);
  },
);
