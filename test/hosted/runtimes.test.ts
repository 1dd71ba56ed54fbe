// The library and the CLI under Bun and Deno.
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { openDirectly } from '../chaos/sqlite.mjs';
import { CLI, spawnProgram } from '../support/cli.ts';
import { startRedis } from '../support/redis-server.ts';
import { scratchFolder } from '../support/scratch.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Each comes in a package for this platform. Bun's install script, where it has run, moves it into Bun's own. */
function binary(scope, path) {
  const folder = join(ROOT, 'node_modules', scope);
  const file = process.platform === 'win32' ? `${path}.exe` : path;
  return readdirSync(folder)
    .map((name) => join(folder, name, file))
    .concat(join(ROOT, 'node_modules/bun', `${path}.exe`))
    .find(existsSync);
}

const RUNTIMES = [
  { name: 'Bun', scope: '@oven', path: 'bin/bun', flags: ['run', '--no-install'] },
  { name: 'Deno', scope: '@deno', path: 'deno', flags: ['run', '--allow-all', '--cached-only'] },
];

/** Each gives an empty store, and a way to read when its one worker's lease ends. */
const STORES = {
  SQLite() {
    const url = `sqlite:${join(scratchFolder(), 'jobs.db')}`;
    const leaseEnd = () => {
      const db = openDirectly(url);
      const { lease_until: untilMs } = db.prepare('SELECT lease_until FROM workers').get();
      db.close();
      return untilMs;
    };
    return { url, leaseEnd };
  },
  async Redis() {
    const { url, redis } = await startRedis();
    return {
      url,
      leaseEnd: async () => Number((await redis.zrange('fairturn:leases', 0, 0, 'WITHSCORES'))[1]),
    };
  },
};

const PROGRAM = `
import { existsSync } from 'node:fs';
import { connect, defineJob } from 'fairturn';

const logger = { info() {}, warn: (_, message) => console.log(message), error: (_, message) => console.log(message) };
const client = await connect({ url: process.env.STORE, logger, queues: { default: { dynamic: true } } });
const echo = defineJob({ name: 'Echo', keep: '1h', run: (input) => (console.log(input), input) });
const flaky = defineJob({
  name: 'Flaky',
  keep: '1h',
  backoff: () => '20ms',
  run: (_, { attempt }) => (attempt === 1 ? Promise.reject(new Error('once')) : attempt),
});
const pause = new Int32Array(new SharedArrayBuffer(4));
const blocking = defineJob({
  name: 'Blocking',
  run() {
    console.log('blocking');
    while (!existsSync('release')) Atomics.wait(pause, 0, 0, 20);
  },
});

await client.enqueueMany(echo, [1, 3, 2].map((priority) => ({ input: 'priority ' + priority, priority })));
const worker = await client.work({ jobs: [echo, flaky, blocking], concurrency: 1, lease: '2s' });
console.log('attempts ' + (await client.job(await client.enqueue(flaky), flaky).result()));
worker.on('completed', ({ job }) => job.name === 'Blocking' && void worker.stop());
await client.enqueue(blocking);
await worker.stopped;
console.log('stopped');
`;

const JOBS = `
import { defineJob } from 'fairturn';

export const greet = defineJob({ name: 'Greet', run: (name: string): void => console.log('Hello, ' + name) });
`;

describe.for(RUNTIMES)('under $name', ({ scope, path, flags }) => {
  function project(url) {
    const cwd = scratchFolder();
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(ROOT, join(cwd, 'node_modules/fairturn'));
    writeFileSync(join(cwd, 'package.json'), '{ "type": "module", "dependencies": { "fairturn": "*" } }');
    writeFileSync(join(cwd, 'program.js'), PROGRAM);
    writeFileSync(join(cwd, 'jobs.ts'), JOBS);
    const offline = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', DENO_DIR: join(cwd, 'cache') };
    const env = { ...offline, STORE: url, FAIRTURN_URL: url };
    return { cwd, start: (...args) => spawnProgram(binary(scope, path), [...flags, ...args], { cwd, env }) };
  }

  describe.for(Object.keys(STORES))('on %s', (store) => {
    test('a program ranks, retries, keeps its lease while it blocks, and exits unaided', async () => {
      const { url, leaseEnd } = await STORES[store]();
      const { cwd, start } = project(url);
      const program = start('program.js');
      await program.printed(/^blocking$/m);
      const before = await leaseEnd();
      await expect.poll(leaseEnd).toBeGreaterThan(before + 1000);
      writeFileSync(join(cwd, 'release'), '');

      // A client's idle watch closes by itself only later than this poll gives up.
      let exit;
      void program.exited.then((ended) => (exit = ended));
      await expect.poll(() => exit).toBeDefined();
      const { status, stdout, stderr } = exit;
      const lines = [
        'priority 3',
        'priority 2',
        'priority 1',
        expect.stringContaining('once'),
        'attempts 2',
        'blocking',
        'stopped',
      ];
      expect(stdout.trim().split('\n'), stderr).toEqual(lines);
      expect(status).toBe(0);
    });

    test('the CLI enqueues a job, and runs it from a TypeScript module', async () => {
      const { start } = project((await STORES[store]()).url);
      expect(await start(CLI, 'enqueue', 'Greet', '"Ada"').exited).toMatchObject({ status: 0 });
      expect(await start(CLI, 'work', '-r', 'jobs.ts', '--until-empty').exited).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('Hello, Ada'),
      });
    });
  });
});
