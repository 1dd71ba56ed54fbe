import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { beforeAll, onTestFinished } from 'vitest';
import { RedisCluster } from '../chaos/cluster.mjs';
import { RedisProcess } from '../chaos/redis.mjs';
import { scratchFolder } from './scratch.ts';

/** A Redis of the test's own, on loopback. `kill` and `start` restart it on the same port and files. */
export async function startRedis(...flags) {
  const dir = scratchFolder();
  const server = await RedisProcess.start(dir, flags);
  const { url, port } = server;
  const redis = new Redis({ host: '127.0.0.1', port, protocol: 2, lazyConnect: true }).on('error', () => {});
  onTestFinished(async () => {
    redis.disconnect();
    await server.kill();
  });
  return { url, port, dir, redis, kill: () => server.kill(), start: () => server.restart() };
}

/** Starts something for the tests of a suite, in a folder of its own. Call the result inside a test. */
function forTheSuite(start) {
  let started;
  beforeAll(async () => {
    const dir = mkdtempSync(join(tmpdir(), 'fairturn-redis-'));
    started = await start(dir);
    return async () => {
      await started.kill();
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    };
  });
  return () => started;
}

export const sharedServer = () => forTheSuite((dir) => RedisProcess.start(dir, ['--databases', '100']));

/** Of three masters. */
export const sharedCluster = () => forTheSuite((dir) => RedisCluster.start(dir));
