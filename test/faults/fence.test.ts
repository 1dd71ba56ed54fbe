// A worker that gives up on a claim raises a fence, which voids the claim should it still arrive. Sessions under one
// name stand here for a worker's sockets, and each numbers its calls from 1.
import { expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { openSession, planOf } from '../support/sessions.ts';
import { postgres, redis } from '../support/stores.ts';

test.each([redis, postgres])(
  'on $name, a fence that arrives late does not lower a newer one',
  async ({ create }) => {
    const client = await openClient(await create());
    const [newer, older, straggler] = await Promise.all([1, 2, 3].map(() => openSession(client)));
    const claim = async (session) =>
      (await session.exchange([], planOf(1))).offers.get('default')?.leases ?? [];
    await client.enqueueMany('Job', [{ input: 1 }, { input: 2 }]);
    expect(await claim(newer)).toHaveLength(1);
    await newer.unknownLeases(() => true);
    await older.unknownLeases(() => true);

    expect(await claim(straggler)).toEqual([]);
    expect(await claim(newer)).toHaveLength(1);
  },
);
