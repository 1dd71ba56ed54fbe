import { expect, test, vi } from 'vitest';
import { setDeadline } from '../../src/store/patience.ts';
import { blockFor } from '../support/blocking.ts';

/** Timers fire in the order in which they are due, however late a busy machine makes them. */
function firstOf(deadlineMs, meanwhile, answerMs) {
  return new Promise((resolve) => {
    const cancel = setDeadline(deadlineMs, () => resolve('deadline'));
    meanwhile();
    setTimeout(() => {
      cancel();
      resolve('answer');
    }, answerMs);
  });
}

test.each([150, 200, 210, 500])(
  'a call with 200 ms has half of it left after the event loop was blocked for %i ms',
  async (blockMs) => {
    expect(await firstOf(200, () => blockFor(blockMs), 100)).toBe('answer');
  },
);

test('a deadline still passes after a block', async () => {
  const expire = vi.fn();
  setDeadline(40, expire);
  blockFor(50);
  await expect.poll(() => expire).toHaveBeenCalledOnce();
});

test("a deadline beyond Node's longest timer doesn't pass at once", async () => {
  expect(await firstOf(2 ** 40, () => {}, 50)).toBe('answer');
});
