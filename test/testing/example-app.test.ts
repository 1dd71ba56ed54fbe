import { exec } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';

/** A copy of the app, with links in place of what `npm install` would fetch. */
function installedApp() {
  const app = scratchFolder();
  cpSync('examples/app', app, { recursive: true, filter: (path) => !/node_modules|fairturn\.db/.test(path) });
  mkdirSync(join(app, 'node_modules/.bin'), { recursive: true });
  const links = {
    fairturn: '.',
    jiti: 'node_modules/jiti',
    zod: 'node_modules/zod',
    '.bin/fairturn': 'dist/cli/main.js',
    '.bin/jiti': 'node_modules/.bin/jiti',
  };
  for (const [name, target] of Object.entries(links))
    symlinkSync(resolve(target), join(app, 'node_modules', name));
  return app;
}

test("the commands in the example app's README do what it says", { timeout: 120_000 }, async () => {
  const cwd = installedApp();
  const [, script] = /```sh\n(.*?)\n```/s.exec(readFileSync(join(cwd, 'README.md'), 'utf8'));
  const env = { ...process.env, npm_config_offline: 'true', npm_config_update_notifier: 'false' };
  const outputs = [];
  for (const command of script.split('\n')) {
    const { stdout, stderr } = await promisify(exec)(command, { cwd, env });
    outputs.push(stdout + stderr);
  }

  const [enqueue, queues, work, schedules, tests] = outputs;
  expect(enqueue.match(/^(megastore|bakery)/gm).slice(0, 3)).toEqual(['megastore', 'bakery', 'megastore']);
  expect(queues).toMatch(/exports +dynamic +6/);
  expect(work.match(/Mailed owner@/g)).toHaveLength(6);
  expect(work.match(/Summed \w+ for bakery/g)).toHaveLength(3);
  expect(work.match(/Filed the quarter/g)).toHaveLength(1);
  expect(work).toContain('You sold for 3600 euros');
  expect(schedules).toMatch(/RemoveOldExports.*30 2 \* \* \*/);
  expect(tests).toMatch(/pass 5\n.*fail 0/);
});
