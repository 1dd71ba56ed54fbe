// One run: start the processes, strike them with faults, let the survivors drain the store, and audit the ledger.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { audit } from './audit.mjs';
import { RedisCluster } from './cluster.mjs';
import { connectToChaos } from './connect.mjs';
import { drainer } from './drain.mjs';
import { FAULTS } from './faults.mjs';
import { flowsLeftIn } from './flow-remains.mjs';
import { lastWrittenMs, ledgerWriter, readLedger } from './ledger.mjs';
import { PLANTS } from './plants.mjs';
import { PostgresProcess } from './postgres.mjs';
import { LossyProxy } from './proxy.mjs';
import { seeded } from './random.mjs';
import { DURABLE, RedisProcess } from './redis.mjs';
import { Seat } from './seat.mjs';
import { FAULT_EVERY_MS, LIMITS, PRODUCERS, QUEUES, SEQUENCES, WORKER_SLOTS } from './settings.mjs';
import { strike } from './strike.mjs';

/** A wait ends in failure when the ledger has not grown for this long, or at the latest after an hour. */
const PATIENCE_MS = 120_000;
const LONGEST_WAIT_MS = 3_600_000;

const SERVERS = {
  redis: (folder) => RedisProcess.start(folder, DURABLE),
  cluster: (folder) => RedisCluster.start(folder, { replicated: true }),
  postgres: () => PostgresProcess.start(),
};

/** A proxy of its own for one process, and the settings that lead through it. */
async function lossyWayTo({ nodes, port, url }) {
  const proxy = await LossyProxy.start(...(nodes?.map((node) => node.port) ?? [port]));
  return {
    proxy,
    ...(nodes ? { url: proxy.clusterUrl, redis: { natMap: proxy.natMap } } : { url: proxy.wayTo(url) }),
  };
}

async function waitFor(read, what, folder) {
  const fromMs = Date.now();
  while (
    Date.now() < Math.min(Math.max(fromMs, lastWrittenMs(folder)) + PATIENCE_MS, fromMs + LONGEST_WAIT_MS)
  ) {
    const value = await read();
    if (value) return value;
    await sleep(100);
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** `folder` must be empty. It is left holding the ledger, and any store but Postgres. Half the processes run `otherLibrary`, if given. */
export async function runChaos({
  store,
  jobs,
  faults,
  seed,
  plant,
  folder,
  otherLibrary,
  menu = FAULTS[store],
}) {
  const note = ledgerWriter(folder, 'conductor');
  const eventually = (read, what) => waitFor(read, what, folder);
  const seats = [];
  const dataFolder = join(folder, 'store');
  mkdirSync(dataFolder);
  const server = await SERVERS[store]?.(dataFolder);
  const url = server?.url ?? `sqlite:${join(dataFolder, 'jobs.db')}`;
  const client = await connectToChaos(url, { queues: QUEUES, timeout: '30s' });
  const seat = async (role, index, settings) => {
    const { proxy, ...way } = server ? await lossyWayTo(server) : { url };
    seats.push(new Seat(role, index, { ...settings, ...way, folder, seed }, { proxy, note, otherLibrary }));
  };

  try {
    await client.queues();
    // The first release has none of these.
    const kinds = otherLibrary ? {} : { sequences: SEQUENCES, hasFlows: true, hasLimits: true };
    if (kinds.hasLimits) await client.queue('limited').configure(LIMITS);
    for (const [index, slots] of WORKER_SLOTS.entries()) await seat('worker', index, { slots });
    await eventually(() => seats.every(({ isHealthy }) => isHealthy), 'the workers to start');
    const planting = plant && PLANTS[plant]({ client, eventually, folder, note });
    const msPerJob = (faults * FAULT_EVERY_MS * PRODUCERS) / jobs;
    for (let index = 0; index < PRODUCERS; index++) {
      const count = Math.floor((jobs + index) / PRODUCERS);
      await seat('producer', index, { count, msPerJob, reserve: plant ? 0 : count, ...kinds });
    }
    await planting;

    await strike(faults, menu, seeded(seed), { seats, server, url, note, eventually });
    await eventually(
      () => seats.every(({ role, hasExited }) => role === 'worker' || hasExited),
      'the producers',
    );
    await eventually(drainer(client, note), 'the store to drain');
    const left = () => flowsLeftIn(url, server);
    await eventually(async () => (await left()).length === 0, 'the journals to go').catch(async () =>
      note('problem', { message: `left in the store: ${(await left()).slice(0, 10).join(', ')}` }),
    );
  } catch (error) {
    note('problem', { message: error.message });
  } finally {
    await Promise.all(seats.map((each) => each.kill().then(() => each.proxy?.close())));
    await client.close();
    await (server?.remove?.() ?? server?.kill());
  }
  return audit(readLedger(folder));
}
