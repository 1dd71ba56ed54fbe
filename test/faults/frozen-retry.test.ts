// Its tests move this process's monotonic clock, so they can't run beside others.
import { Socket } from 'node:net';
import { describe, onTestFinished, vi } from 'vitest';
import { CALLS } from '../chaos/proxy.mjs';
import { SERVERS, test } from './rig.ts';

/** Resolves to the outcome of an enqueue whose reply is lost, and whose process is frozen while it connects again. */
async function enqueueAcrossFreeze({ proxy, client }, frozenMs) {
  await client.enqueue('Any');
  const now = performance.now.bind(performance);
  onTestFinished(() => vi.restoreAllMocks());
  vi.spyOn(Socket.prototype, 'connect').mockImplementationOnce(function (...args) {
    vi.spyOn(performance, 'now').mockImplementation(() => now() + frozenMs);
    return this.connect(...args);
  });
  void proxy.loseReply(CALLS.enqueue);
  return client.enqueue('Any').catch((error) => error);
}

describe.each(SERVERS)('on %s, an enqueue whose reply was lost', (kind) => {
  test('is sent again after a freeze that the server remembers it for', async ({ rig, expect }) => {
    const store = await rig.behindProxy(kind);
    const id = await enqueueAcrossFreeze(store, 20_000);
    expect(await store.direct.queue('default').peek()).toMatchObject([{}, { id }]);
  });

  test('is not, after a freeze in which the server may have forgotten it', async ({ rig, expect }) => {
    const store = await rig.behindProxy(kind);
    const error = await enqueueAcrossFreeze(store, 70_000);
    expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', stored: 'maybe' });
    expect(await store.direct.queue('default').peek()).toMatchObject([{}, { id: error.jobId }]);
  });
});
