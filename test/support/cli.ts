// Runs the built CLI as a user's shell would.
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { scratchFolder } from './scratch.ts';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Whatever would point a command at a developer's own store, or change how it prints. */
const NOT_INHERITED = /^(FAIRTURN_|REDIS_|(NODE|RAILS|RACK|APP)_ENV$|NODE_DEBUG$|FORCE_COLOR$|NO_COLOR$)/;

/**
 * Starts a program, in an empty folder unless `cwd` is given, and kills it if it outlives the test. `stdout` and
 * `stderr` grow as it runs, and `exited` resolves to `{ status, signal, stdout, stderr }`.
 */
export function spawnProgram(command, args, { cwd = scratchFolder(), env = {}, input = '' } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name));
  const child = spawn(command, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  const running = {
    child,
    stdout: '',
    stderr: '',
    exited: new Promise((resolve, reject) => {
      child.on('error', reject);
      child.on('close', (status, signal) =>
        resolve({ status, signal, stdout: running.stdout, stderr: running.stderr }),
      );
    }),
    kill: (signal) => child.kill(signal),
    /** Waits until either stream has shown `pattern`, a RegExp, and gives the match. */
    async printed(pattern) {
      await expect.poll(() => running.stdout + running.stderr).toMatch(pattern);
      return pattern.exec(running.stdout + running.stderr);
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => (running.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (running.stderr += text));
  // A program may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  onTestFinished(async () => {
    child.kill('SIGKILL');
    // A child of the program may still hold the pipes open.
    child.stdout.destroy();
    child.stderr.destroy();
    await running.exited;
  });
  return running;
}

/** Starts `fairturn ...args`. The options and the result are those of `spawnProgram`. */
export function spawnCli(args, options = {}) {
  return spawnProgram(process.execPath, [CLI, ...args], options);
}

/** Runs `fairturn ...args` to its end. Resolves to `{ status, signal, stdout, stderr }`. */
export function runCli(args, options = {}) {
  return spawnCli(args, options).exited;
}

/** Runs a command that must succeed, with `--json`, and parses what it printed. */
export async function cliJson(args, options = {}) {
  const result = await runCli([...args, '--json'], options);
  expect(result, result.stderr).toMatchObject({ status: 0 });
  return JSON.parse(result.stdout);
}

/** Checks that a command ended with `status` and one line of error, which matches `pattern`. */
export function expectCliError(result, status, pattern) {
  expect(result.stderr).toMatch(/^fairturn: .+\n$/);
  expect(result.stderr).toMatch(pattern);
  expect(result.status).toBe(status);
}
