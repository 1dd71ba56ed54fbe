import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const TSC = join(import.meta.dirname, '../../node_modules/typescript/bin/tsc');

test('the built declarations accept right use and refuse wrong use', () => {
  const { status, stdout, stderr } = spawnSync(process.execPath, [TSC, '--project', import.meta.dirname], {
    encoding: 'utf8',
  });
  expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: '' });
});
