import { Socket } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { blockFor } from '../support/blocking.ts';
import { openClient } from '../support/clients.ts';
import { postgresUrl } from '../support/postgres.ts';

const TIMEOUT_MS = 4000;

test('a connection that was opening while the event loop was blocked fails no call', async () => {
  const client = await openClient(postgresUrl(), { timeout: `${TIMEOUT_MS}ms` });
  await client.enqueue('Job');
  const opening = vi.spyOn(Socket.prototype, 'connect').mockImplementationOnce(function (...args) {
    setImmediate(() => blockFor(TIMEOUT_MS + 100));
    return this.connect(...args);
  });
  onTestFinished(() => opening.mockRestore());

  const stats = await Promise.all([1, 2, 3].map(() => client.queue('default').stats()));
  expect(opening).toHaveBeenCalled();
  expect(stats.map(({ waiting }) => waiting)).toEqual([1, 1, 1]);
});
