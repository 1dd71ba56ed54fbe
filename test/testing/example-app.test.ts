import { expect, test } from 'vitest';
import { runExampleApp } from '../support/example-app.ts';

test("the commands in the example app's README do what it says", async () => {
  const [enqueue, queues, work, schedules, tests] = await runExampleApp('examples/app');
  expect(enqueue.match(/^(megastore|bakery)/gm).slice(0, 3)).toEqual(['megastore', 'bakery', 'megastore']);
  expect(queues).toMatch(/exports +dynamic +6/);
  expect(work.match(/Mailed owner@/g)).toHaveLength(6);
  expect(work.match(/Summed \w+ for bakery/g)).toHaveLength(3);
  expect(work.match(/Filed the quarter/g)).toHaveLength(1);
  expect(work).toContain('You sold for 3600 euros');
  expect(schedules).toMatch(/RemoveOldExports.*30 2 \* \* \*/);
  expect(tests).toMatch(/pass 5\n.*fail 0/);
});
