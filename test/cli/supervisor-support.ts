import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { entriesOf, project } from './work-support.ts';

/** A job whose input names a file waits for that to exist, and only then misbehaves. */
const JOBS = `
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { defineJob } from 'fairturn';

const leaked = [];
const job = (name, options, then = () => {}) =>
  defineJob({
    name,
    keep: '1h',
    ...options,
    async run(file, job) {
      job.log.info('began');
      if (file) do await setTimeout(10); while (!existsSync(file));
      await then(job);
      return { attempt: job.attempt, pid: process.pid };
    },
  });
const spin = (job) => {
  job.log.info('spinning');
  for (;;);
};
// For a shell, since Node may take longer to start than the worker is given.
const IDLE = 'printf "$0" $$; exec sleep 60';
const GRANDCHILD = '{"msg":"grandchild","pid":%d}\\n';

export const jobs = [
  job('Held', {}),
  job('Timed', { timeout: '400ms' }, (job) => existsSync('calm') || setTimeout(60_000, 0, { signal: job.signal })),
  job('Spin', { timeout: '500ms', retry: 3, backoff: () => '1h' }, spin),
  job('Endless', {}, spin),
  job('Shell', { timeout: '200ms', retry: 0 }, () => spawnSync('sh', ['-c', IDLE, GRANDCHILD], { stdio: 'inherit' })),
  job('Hang', { timeout: '200ms', retry: 0 }, () => new Promise(() => {})),
  job('Grow', {}, () => leaked.push(Buffer.alloc(300 * 2 ** 20, 1))),
  job('Leak', {}, () => (leaked.push(Buffer.alloc(300 * 2 ** 20, 1)), new Promise(() => {}))),
  job('Exit', {}, () => process.exit(0)),
];
export default ({ on }) => on('failed', ({ job, error }) => console.log(JSON.stringify({ msg: 'heard', job: job.name, code: error.code })));
`;

/** An orphan that nobody has reaped yet still answers a signal. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** `project`, with `supervise(args)` to start a supervisor whose workers are killed if they outlive the test. */
export async function supervisedProject(files = {}, url) {
  const made = await project({ 'jobs.mjs': JOBS, ...files }, url);
  // With the package in reach, Node loads the module by itself, and no worker spends time on compiling it.
  mkdirSync(join(made.cwd, 'node_modules'));
  symlinkSync(join(import.meta.dirname, '../..'), join(made.cwd, 'node_modules/fairturn'));
  const supervise = (args) => {
    const supervisor = made.start(`-r jobs.mjs ${args}`, url ? { FAIRTURN_URL: url } : {});
    const logged = (pattern) => entriesOf(supervisor).filter(({ msg }) => pattern.test(msg));
    const pids = () => logged(/^Working on/).map(({ pid }) => pid);
    onTestFinished(() => {
      for (const pid of pids().filter(isRunning)) process.kill(-pid, 'SIGKILL');
    });
    const until = async (pattern, times = 1) => {
      await expect.poll(() => logged(pattern).length).toBeGreaterThanOrEqual(times);
      return logged(pattern);
    };
    return Object.assign(supervisor, { logged, pids, until });
  };
  return { ...made, supervise };
}
