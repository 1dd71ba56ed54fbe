import { expect, test } from 'vitest';
import { cronTicks } from '../../src/scheduling/cron.ts';

const ZONE = 'America/Los_Angeles';

function ticksBetween(line, from, to, zone = ZONE) {
  const next = cronTicks(line, zone);
  const ticks = [];
  for (let at = next(Date.parse(from) - 1); at < Date.parse(to); at = next(at))
    ticks.push(new Date(at).toISOString());
  return ticks;
}

const LONG_DAY = ['2021-11-07T00:00-07:00', '2021-11-08T00:00-08:00'];
const SHORT_DAY = ['2021-03-14T00:00-08:00', '2021-03-15T00:00-07:00'];

test('runs every minute of a 25-hour day, and of a 23-hour day', () => {
  expect(new Set(ticksBetween('* * * * *', ...LONG_DAY)).size).toBe(1500);
  expect(ticksBetween('* * * * *', ...SHORT_DAY)).toHaveLength(1380);
});

test('runs a time that happens twice once', () => {
  expect(ticksBetween('30 1 * * *', ...LONG_DAY)).toEqual(['2021-11-07T08:30:00.000Z']);
  expect(ticksBetween('*/20 1 * * *', ...LONG_DAY)).toHaveLength(3);
});

test('does not run it again for a worker that starts in the repeated hour', () => {
  expect(ticksBetween('30 1 * * *', '2021-11-07T01:10-08:00', LONG_DAY[1])).toEqual([]);
});

test('runs a time that does not exist once, when the clocks change', () => {
  expect(ticksBetween('30 2 * * *', ...SHORT_DAY)).toEqual([
    new Date('2021-03-14T03:00-07:00').toISOString(),
  ]);
  expect(ticksBetween('*/10 2,3 * * *', ...SHORT_DAY)).toHaveLength(6);
});

test('follows a zone whose clocks move by half an hour, across a long gap between ticks', () => {
  expect(
    ticksBetween('0 9 1 1,7 *', '2024-01-01T00:00Z', '2025-01-01T00:00Z', 'Australia/Lord_Howe'),
  ).toEqual(['2024-06-30T22:30:00.000Z', '2024-12-31T22:00:00.000Z']);
});
