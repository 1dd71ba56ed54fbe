import { expect, test } from 'vitest';
import { Outage } from '../../src/worker/outage.ts';

const errorWith = (code) => Object.assign(new Error(code), { code });

/** An outage has just ended. `before` is what a call that began during it would have read. */
function justRecovered() {
  const heard = [];
  const outage = new Outage({ report: ({ code }) => heard.push(code) }, { info: () => heard.push('ended') });
  const before = outage.recoveries;
  outage.failed('claim', errorWith('STORE_UNAVAILABLE'), before);
  outage.succeeded('claim');
  expect(heard.splice(0)).toEqual(['STORE_UNAVAILABLE', 'ended']);
  return { outage, heard, before };
}

test('a call that times out after its outage has ended begins no other', () => {
  const { outage, heard, before } = justRecovered();
  outage.failed('heartbeat', errorWith('STORE_UNAVAILABLE'), before);
  expect(outage.ongoing).toBe(false);
  outage.succeeded('heartbeat');
  expect(heard).toEqual([]);
});

test('the next try begins another outage if it fails too', () => {
  const { outage, heard, before } = justRecovered();
  outage.failed('heartbeat', errorWith('STORE_UNAVAILABLE'), before);
  outage.failed('heartbeat', errorWith('STORE_UNAVAILABLE'), outage.recoveries);
  expect(outage.ongoing).toBe(true);
  outage.succeeded('heartbeat');
  expect(heard).toEqual(['STORE_UNAVAILABLE', 'ended']);
});

test('a late failure of another kind is reported', () => {
  const { outage, heard, before } = justRecovered();
  outage.failed('heartbeat', errorWith('STORE_FULL'), before);
  expect(heard).toEqual(['STORE_FULL']);
});
