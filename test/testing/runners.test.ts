import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const node = (...args) => promisify(execFile)(process.execPath, args, { timeout: 55_000 });

test("the kit works in Jest's default mode, with real and fake timers", async () => {
  const config = {
    roots: ['test/testing/runners'],
    testRegex: 'jest\\.cjs$',
    transform: {},
    testTimeout: 30_000,
  };
  const flags = ['--json', '--runInBand', '--no-watchman', `--config=${JSON.stringify(config)}`];
  const { stdout, stderr } = await node('node_modules/jest/bin/jest.js', ...flags);

  expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 2, numTotalTests: 2 });
  expect(stderr).not.toContain('did not exit');
});

test('the kit works in node:test, with real and mock timers', async () => {
  const { stdout } = await node('--test-reporter=tap', 'test/testing/runners/node-test.mjs');

  expect(stdout).toContain('# pass 3\n# fail 0');
});
