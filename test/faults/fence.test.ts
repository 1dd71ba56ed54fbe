// A worker that gives up on a claim raises a fence, which voids the claim should it still arrive. Sessions under one
// name stand here for a worker's sockets, and each numbers its calls from 1.
import { expect, onTestFinished, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { postgres, redis } from '../support/stores.ts';

const PLAN = { slots: 1, shared: 1, limits: new Map(), tiers: [{ queues: ['default'], rotate: false }] };

test.each([redis, postgres])(
  'on $name, a fence that arrives late does not lower a newer one',
  async ({ create }) => {
    const client = await openClient(await create());
    const store = await client.core.ready();
    const [newer, older, straggler] = [1, 2, 3].map(() => {
      const session = store.openSession({ id: 'w', leaseMs: 60_000, queues: [] }, { work() {}, due() {} });
      onTestFinished(() => session.close());
      return session;
    });
    const claim = async (session) => (await session.exchange([], PLAN)).offers.get('default')?.leases ?? [];
    await client.enqueueMany('Job', [{ input: 1 }, { input: 2 }]);
    expect(await claim(newer)).toHaveLength(1);
    await newer.unknownLeases(() => true);
    await older.unknownLeases(() => true);

    expect(await claim(straggler)).toEqual([]);
    expect(await claim(newer)).toHaveLength(1);
  },
);
