import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { checkRanOnce } from '../lib/agents.mjs';

const JOBS = fileURLToPath(new URL('./sidekiq.rb', import.meta.url));

/** Ruby Sidekiq has no priorities and takes no lease. Its slots are threads. */
export async function drainSidekiq({ url, redis, count, concurrency }) {
  await redis.flushall();
  const args = [
    '-e',
    'load Gem.bin_path("sidekiq", "sidekiq")',
    '--',
    '-r',
    JOBS,
    '-c',
    concurrency,
    '-e',
    'production',
  ];
  const { stdout } = await promisify(execFile)('ruby', args, {
    env: { ...process.env, REDIS_PROVIDER: 'REDIS_URL', REDIS_URL: url, BENCH_COUNT: count },
  });
  const { seen, seconds } = JSON.parse(stdout.trim().split('\n').at(-1));
  checkRanOnce(seen, count);
  return { rate: count / seconds };
}
