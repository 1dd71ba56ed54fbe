import { expect, test } from 'vitest';
import { parseCount, parseDurationFlag, parseNumber, parsePort } from '../../src/cli/flags.ts';

test('reads a bare number as seconds', () => {
  const typed = ['10', '0', '0.5', '250ms', '5M', ' 2h '];
  expect(typed.map(parseDurationFlag)).toEqual(['10s', '0s', '0.5s', '250ms', '5m', '2h']);
  for (const bad of ['', '-1', 'soon', '5 weeks', '99999999d'])
    expect(() => parseDurationFlag(bad), bad).toThrow(/seconds/);
});

test('reads any finite decimal number, and nothing else', () => {
  expect(['-1', '+2', '.5', '1e-7', '-1E3'].map(parseNumber)).toEqual([-1, 2, 0.5, 1e-7, -1000]);
  for (const bad of ['', ' ', 'NaN', 'Infinity', '1e999', '0x10', '1,5', '5px'])
    expect(() => parseNumber(bad), bad).toThrow(/finite/);
});

test('keeps whole numbers within their range', () => {
  expect([parseCount('1'), parsePort('0'), parsePort('65535')]).toEqual([1, 0, 65_535]);
  for (const bad of ['0', '-1', '1.5', '', '9'.repeat(20)])
    expect(() => parseCount(bad), bad).toThrow(/1 or more/);
  expect(() => parsePort('65536')).toThrow(/0 to 65535/);
});
