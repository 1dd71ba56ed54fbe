// The supervisor knows that a worker is dead, so its jobs needn't wait for the lease to lapse.
import { handedBack } from '../../../../job/destination.ts';
import { isJunk, readJob } from '../../../../job/payload.ts';
import { CALL_LIMITS } from '../../../../store/limits.ts';
import type { Session, Settlement, WorkerIdentity, Workload } from '../../../../store/session.ts';
import type { Store } from '../../../../store/store.ts';
import { endOfBatch } from '../../../../support/batches.ts';
import type { Inherited } from '../supervised/protocol.ts';

const NO_WORK: Workload = { jobs: new Map(), defaultJobs: new Map(), untilEmpty: false, retry: undefined };
/** How long the replacement has to start, before other workers take what is left for the remains of a crash. */
const INHERIT_WITHIN_MS = 60_000;

async function inNameOf<T>(
  store: Store,
  worker: WorkerIdentity,
  act: (session: Session) => Promise<T>,
): Promise<T> {
  const session = store.openSession(worker, { work() {}, due() {} }, NO_WORK);
  try {
    return await act(session);
  } finally {
    session.close();
  }
}

/** Puts back the worker's jobs with no attempt used. Gives those that it can't: the overdue one, and any that was cancelled. */
export function handBack(
  store: Store,
  worker: WorkerIdentity,
  overdueId: string | undefined,
): Promise<Inherited[]> {
  return inNameOf(store, worker, async (session) => {
    const left: Inherited[] = [];
    const settlements: Settlement[] = [];
    for (const lease of await session.unknownLeases(() => false)) {
      const job = readJob(lease.payload, lease.queue);
      if (isJunk(job) || job.id === overdueId) left.push({ lease, isOverdue: job.id === overdueId });
      else settlements.push({ lease, destination: handedBack(job) });
    }
    while (settlements.length > 0) {
      const end = endOfBatch(settlements, 0, CALL_LIMITS, ({ lease }) => 2 * lease.payload.length);
      const batch = settlements.splice(0, end);
      const { refused } = await session.exchange(batch, undefined);
      for (const [index, { lease }] of batch.entries())
        if ((refused.get(index) ?? 'lost') !== 'lost') left.push({ lease, isOverdue: false });
    }
    if (left.length > 0) await store.leaseRenewer?.renew(worker.id, INHERIT_WITHIN_MS);
    return left;
  });
}

/** Takes the worker off the list, and lets its lease lapse now. Other workers recover what it still holds. */
export function signOff(store: Store, worker: WorkerIdentity): Promise<void> {
  return inNameOf(store, worker, (session) => session.leave(false));
}
