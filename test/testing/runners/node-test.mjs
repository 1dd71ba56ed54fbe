import assert from 'node:assert';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import * as fairturn from 'fairturn';
import * as testing from 'fairturn/testing';
import scenario from './scenario.cjs';

await test('real timers', () => scenario(fairturn, testing));

await test('mock timers', (context) => {
  context.mock.timers.enable();
  return scenario(fairturn, testing);
});

await test("Node's require gets the same copy as its import", () => {
  assert.strictEqual(createRequire(import.meta.url)('fairturn').connect, fairturn.connect);
});
