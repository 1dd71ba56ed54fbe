import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { beforeAll, onTestFinished } from 'vitest';
import { unusedPort } from '../chaos/children.mjs';
import { RedisCluster } from '../chaos/cluster.mjs';
import { RedisProcess } from '../chaos/redis.mjs';
import { scratchFolder } from './scratch.ts';

const PROGRAM = process.env.FAIRTURN_TEST_REDIS_SERVER ?? 'redis-server';

/** Resolves to the process once it listens, or to undefined if its port was taken. */
function launch(args) {
  const child = spawn(PROGRAM, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  let output = '';
  return new Promise((resolve, reject) => {
    child.stdout.on('data', (chunk) => {
      output += chunk;
      if (/Ready to accept connections/.test(output)) resolve(child);
    });
    child.on('error', reject);
    child.on('close', () =>
      /Address already in use/.test(output) ? resolve(undefined) : reject(new Error(output)),
    );
  });
}

/** A Redis of the test's own, on loopback. `kill` and `start` restart it on the same port and files. */
export async function startRedis(...flags) {
  const dir = scratchFolder();
  const argsFor = (port) => [
    '--port',
    String(port),
    '--bind',
    '127.0.0.1',
    '--dir',
    dir,
    '--save',
    '',
    ...flags,
  ];
  let port;
  let child;
  while (!child) {
    port = await unusedPort();
    child = await launch(argsFor(port));
  }

  const kill = async () => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    child.kill('SIGKILL');
    await once(child, 'exit');
  };
  const start = async () => {
    child = await launch(argsFor(port));
    if (!child) throw new Error(`Port ${port} was taken while Redis was down`);
  };
  const redis = new Redis({ host: '127.0.0.1', port, protocol: 2, lazyConnect: true }).on('error', () => {});
  onTestFinished(async () => {
    redis.disconnect();
    await kill();
  });
  return { url: `redis://127.0.0.1:${port}`, port, dir, redis, kill, start };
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
