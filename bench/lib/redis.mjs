import { spawn } from 'node:child_process';
import { tmpdir } from 'node:os';
import { Redis } from 'ioredis';
import { unusedPort } from '../../test/chaos/children.mjs';

/** Runs `use` with a Redis of its own on loopback, with persistence off. */
export async function withRedis(use) {
  const port = await unusedPort();
  const args = ['--port', port, '--bind', '127.0.0.1', '--save', '', '--dir', tmpdir()];
  const server = spawn(process.env.FAIRTURN_TEST_REDIS_SERVER ?? 'redis-server', args, { stdio: 'ignore' });
  const redis = new Redis({ host: '127.0.0.1', port, protocol: 2 }).on('error', () => {});
  try {
    await redis.ping();
    return await use({ url: `redis://127.0.0.1:${port}`, port, redis });
  } finally {
    redis.disconnect();
    server.kill('SIGKILL');
  }
}

export async function infoOf(redis, section) {
  const lines = (await redis.info(section)).matchAll(/^(\w+):([\d.]+)\r?$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, Number(value)]));
}

export async function cpuMicroseconds(redis) {
  const { used_cpu_user, used_cpu_sys } = await infoOf(redis, 'cpu');
  return (used_cpu_user + used_cpu_sys) * 1e6;
}
