// One run: start the processes, strike them with faults, let the survivors drain the store, and audit the ledger.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { audit } from './audit.mjs';
import { connectToChaos } from './connect.mjs';
import { FAULTS } from './faults.mjs';
import { ledgerWriter, readLedger } from './ledger.mjs';
import { PLANTS } from './plants.mjs';
import { LossyProxy } from './proxy.mjs';
import { seeded } from './random.mjs';
import { DURABLE, RedisProcess } from './redis.mjs';
import { Seat } from './seat.mjs';
import { PRODUCERS, QUEUES, WORKER_SLOTS } from './settings.mjs';

const FAULT_EVERY_MS = 700;
/** How long the processes may take to start, or to finish once the faults have ended. */
const PATIENCE_MS = 120_000;

async function eventually(read, what = 'the plant') {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const value = await read();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** Strikes until `count` faults have hit. They overlap, since many take longer than the time between two. */
async function strike(count, menu, random, scene) {
  const store = { isUnderFault: false };
  const underWay = new Set();
  const fromMs = Date.now();
  const deadline = fromMs + 5 * count * FAULT_EVERY_MS + PATIENCE_MS;
  let hits = 0;
  for (; hits < count; await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Only ${hits} of ${count} faults found a target.`);
    if (hits + underWay.size >= count) continue;
    const fault = random.pick(menu);
    const healthy = scene.seats.filter((seat) => seat.role === fault.on && seat.isHealthy);
    const [seat, ms] = [random.pick(healthy), random.between(100, 1000)];
    const target = fault.on === 'store' ? store : seat;
    if (!target || target.isUnderFault) continue;

    target.isUnderFault = true;
    const striking = (async () => {
      try {
        if ((await fault.strike({ ...scene, seat, ms })) === false) return;
        scene.note('fault', { name: fault.name });
        hits++;
      } catch (error) {
        scene.note('problem', { message: `the fault "${fault.name}" failed: ${error.message}` });
      }
    })().finally(() => {
      target.isUnderFault = false;
      underWay.delete(striking);
    });
    underWay.add(striking);
    // On a slow machine faults wait for processes to start. Jobs must keep coming until the last has hit.
    const begun = hits + underWay.size;
    const paceMs = Math.max(FAULT_EVERY_MS, (Date.now() - fromMs) / begun);
    for (const each of scene.seats)
      if (each.role === 'producer') each.pace(Date.now() + (count - begun + 2) * paceMs);
    await sleep(FAULT_EVERY_MS);
  }
}

/**
 * A job that two kills have made a suspect runs alone, and a third kill then buries it: no system can tell it
 * from poison. It is noted, revived as an operator would, and must then finish like any other.
 */
async function isDrained(client, note) {
  for (const { id, input, error, diedAt } of (await client.jobs({ state: 'dead' })).jobs) {
    note('buried', { job: input.job, reason: error.message, diedAtMs: diedAt.getTime() });
    await client.job(id).retry();
  }
  const isIdle = async () => (await client.queues()).every(({ waiting, running }) => waiting + running === 0);
  const hasNone = async (state) => (await client.jobs({ state, limit: 1 })).jobs.length === 0;
  // Twice round, so that a job which moves between two of the looks is still met.
  for (let round = 0; round < 2; round++) {
    for (const state of ['scheduled', 'retrying', 'dead']) if (!(await hasNone(state))) return false;
    if (!(await isIdle())) return false;
  }
  return true;
}

/** `folder` must be empty. It is left holding the store and the ledger. */
export async function runChaos({ store, jobs, faults, seed, plant, folder }) {
  const note = ledgerWriter(folder, 'conductor');
  const seats = [];
  const dataFolder = join(folder, 'store');
  mkdirSync(dataFolder);
  const server = store === 'redis' ? await RedisProcess.start(dataFolder, DURABLE) : undefined;
  const url = server?.url ?? `sqlite:${join(dataFolder, 'jobs.db')}`;
  const client = await connectToChaos(url, { queues: QUEUES, timeout: '30s' });
  const seat = async (role, index, settings) => {
    const proxy = server && (await LossyProxy.start(server.port));
    seats.push(new Seat(role, index, { ...settings, url: proxy?.url ?? url, folder, seed }, { proxy, note }));
  };

  try {
    await client.queues();
    for (const [index, slots] of WORKER_SLOTS.entries()) await seat('worker', index, { slots });
    await eventually(() => seats.every(({ isHealthy }) => isHealthy), 'the workers to start');
    const planting = plant && PLANTS[plant]({ client, eventually, folder });
    const untilMs = Date.now() + (faults + 2) * FAULT_EVERY_MS;
    for (let index = 0; index < PRODUCERS; index++)
      await seat('producer', index, { count: Math.floor((jobs + index) / PRODUCERS), untilMs });
    await planting;
    await eventually(() => seats.every((each) => each.isHealthy || each.hasExited), 'the producers to start');

    await strike(faults, FAULTS[store], seeded(seed), { seats, server, url, note });
    await eventually(
      () => seats.every(({ role, hasExited }) => role === 'worker' || hasExited),
      'the producers',
    );
    await eventually(() => isDrained(client, note), 'the store to drain');
  } catch (error) {
    note('problem', { message: error.message });
  } finally {
    await Promise.all(seats.map((each) => each.kill().then(() => each.proxy?.close())));
    await client.close();
    await server?.kill();
  }
  return audit(readLedger(folder));
}
