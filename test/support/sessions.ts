import { onTestFinished } from 'vitest';

/** A worker's line to the store with no worker behind it, for a test that plays that part by hand. */
export async function openSession(client, identity = {}, hints = {}) {
  const session = (await client.core.ready()).openSession(
    { id: 'w', leaseMs: 60_000, queues: [], ...identity },
    { work() {}, due() {}, ...hints },
  );
  onTestFinished(() => session.close());
  return session;
}

/** For a claim from the default queue alone. */
export function planOf(slots) {
  return { slots, shared: slots, limits: new Map(), tiers: [{ queues: ['default'], rotate: false }] };
}
