import { expect, test } from 'vitest';
import { Outage } from '../../src/worker/outage.ts';

const errorWith = (code) => Object.assign(new Error(code), { code });

/** An outage has just ended. `failLate` fails a call that began during it. */
function justRecovered() {
  const heard = [];
  const outage = new Outage({ report: ({ code }) => heard.push(code) }, { info: () => heard.push('ended') });
  outage.trying('claim')(errorWith('STORE_UNAVAILABLE'));
  const failLate = outage.trying('heartbeat');
  outage.succeeded('claim');
  expect(heard.splice(0)).toEqual(['STORE_UNAVAILABLE', 'ended']);
  return { outage, heard, failLate };
}

test('a call that times out after its outage has ended begins no other', () => {
  const { outage, heard, failLate } = justRecovered();
  failLate(errorWith('STORE_UNAVAILABLE'));
  expect(outage.ongoing).toBe(false);
  outage.succeeded('heartbeat');
  expect(heard).toEqual([]);
});

test('the next try begins another outage if it fails too', () => {
  const { outage, heard, failLate } = justRecovered();
  failLate(errorWith('STORE_UNAVAILABLE'));
  outage.trying('heartbeat')(errorWith('STORE_UNAVAILABLE'));
  expect(outage.ongoing).toBe(true);
  outage.succeeded('heartbeat');
  expect(heard).toEqual(['STORE_UNAVAILABLE', 'ended']);
});

test('a late failure of another kind is reported', () => {
  const { heard, failLate } = justRecovered();
  failLate(errorWith('STORE_FULL'));
  expect(heard).toEqual(['STORE_FULL']);
});
