import { FairturnError } from 'fairturn';
import { expect } from 'vitest';

/** Checks that `call` throws, or rejects with, a FairturnError whose message has `said` in it. */
export async function expectRefusal(call, said, code = 'INVALID_OPTION') {
  const outcome = (async () => call())();
  await expect(outcome).rejects.toBeInstanceOf(FairturnError);
  await expect(outcome).rejects.toMatchObject({ code, message: expect.stringContaining(said) });
}
