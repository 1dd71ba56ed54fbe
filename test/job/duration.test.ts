import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../src/support/duration.ts';
import { checked, duration } from '../../src/support/options.ts';
import { seeded } from '../support/properties.ts';

const UNITS = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };

test('reads any decimal amount of any unit, exactly', () => {
  const property = fc.property(
    fc.nat(30_000_000),
    fc.constantFrom(...Object.keys(UNITS)),
    (thousandths, unit) => {
      expect(parseDuration(`${thousandths / 1000}${unit}`)).toBe((thousandths * UNITS[unit]) / 1000);
    },
  );
  fc.assert(property, seeded(1000));
});

test('gives, for anything at all, a time that a Date can hold or one clear error', () => {
  const nearMiss = fc.string({
    unit: fc.constantFrom(...'0019.-+e smhdM,\n'.split(''), 'ms', '9'.repeat(20)),
    maxLength: 5,
  });
  const property = fc.property(
    fc.oneof(nearMiss, fc.anything({ withBigInt: true, withNullPrototype: true })),
    (value) => {
      const ms = parseDuration(value);
      if (ms === undefined) {
        expect(() => checked(duration(), value, 'delay')).toThrow(
          /^delay: the value must be a duration with a unit/,
        );
      } else {
        expect(String(value)).toMatch(/^0$|^\s*[\d.]+ ?(ms|s|m|h|d)\s*$/);
        expect(new Date(Date.now() + ms).getTime()).toBeGreaterThan(0);
      }
    },
  );
  fc.assert(property, seeded(3000));
});

test.each([5, '5', '0', '-1s', '1M', '1h30m', '1e3ms', '1,5s', 's', '1w', '40000d'])(
  'takes %o for no duration',
  (value) => {
    expect(parseDuration(value)).toBeUndefined();
  },
);

test.each([
  [0, '0 ms'],
  [850.4, '850 ms'],
  [1500, '1.5 s'],
  [90_000, '90 s'],
  [720_000, '12 min'],
  [9_000_000, '2.5 h'],
  [30 * UNITS.d, '30 days'],
])('shows %d ms as %s', (ms, shown) => {
  expect(formatDuration(ms)).toBe(shown);
});
