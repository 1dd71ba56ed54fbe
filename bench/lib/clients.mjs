import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../dist/index.js';
import { cpuMicroseconds } from './redis.mjs';

const ERRORS_ONLY = { debug() {}, info() {}, warn() {}, error: console.error };
const BATCH = 20_000;

/** Runs `use` with a client in this process, and closes it afterwards. */
export async function withClient(url, options, use) {
  const client = await connect({ url, logger: ERRORS_ONLY, timeout: '60s', ...options });
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}

/** Enqueues `count` jobs named `Job`, each with what `optionsOf` gives for its number. */
export async function fill(client, count, optionsOf) {
  for (let from = 0; from < count; from += BATCH) {
    const length = Math.min(BATCH, count - from);
    await client.enqueueMany(
      'Job',
      Array.from({ length }, (_, index) => ({ input: from + index, ...optionsOf(from + index) })),
    );
  }
}

export async function millisecondsOf(work) {
  const from = performance.now();
  await work();
  return performance.now() - from;
}

/** The CPU time of this process and of Redis, in milliseconds for each second, once things have settled. */
export async function idleCpu(redis, forMs) {
  await sleep(3000);
  const used = async () => {
    const { user, system } = process.cpuUsage();
    return user + system + (redis ? await cpuMicroseconds(redis) : 0);
  };
  const before = await used();
  await sleep(forMs);
  return ((await used()) - before) / forMs;
}
