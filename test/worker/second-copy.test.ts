import { expect, test } from 'vitest';
// The source is a second copy of the built package, as after a hot reload.
import { defineJob } from '../../src/job/definition.ts';
import { PermanentError } from '../../src/support/errors.ts';
import { drain, openClient } from '../support/clients.ts';

test("runs another copy's definitions, and heeds its PermanentError", async () => {
  const client = await openClient('sqlite::memory:');
  const job = defineJob({ name: 'Reloaded', run: () => Promise.reject(new PermanentError('no use')) });
  const id = await client.enqueue(job);
  await drain(client, { jobs: [job] });
  expect(await client.job(id).get()).toMatchObject({ state: 'dead', error: { message: 'no use' } });
});
