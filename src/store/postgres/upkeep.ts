import { inPages } from '../../support/batches.ts';
import { SPANS } from '../history.ts';
import { CALL_LIMITS } from '../limits.ts';
import type { LapsedLease, LeaseName, Upkeep, WorkerIdentity } from '../session.ts';
import { postgresCommitter } from './commit.ts';
import { areLive, entriesOf, type Row } from './entries.ts';
import type { Server } from './server.ts';
import { type Nullable, withoutNulls } from './wire.ts';

/** Reads those of the leases that still stand. `ifLapsed` leaves out those of live workers. */
export async function* readLeases(
  server: Server,
  names: readonly LeaseName[],
  ifLapsed: boolean,
): AsyncIterable<LapsedLease[]> {
  const ask = (leases: LeaseName[]): Promise<(Nullable<LapsedLease> | null)[]> =>
    server.read('leases', { leases, ifLapsed });
  for await (const page of inPages(names, CALL_LIMITS.jobs, ask))
    yield page.flatMap((lease) => (lease ? [withoutNulls<LapsedLease>(lease)] : []));
}

export function postgresUpkeep(server: Server, { id: worker, leaseMs }: WorkerIdentity): Upkeep {
  let sweptUpTo = '';
  return {
    ...postgresCommitter(server),

    async due(nowMs) {
      // It takes the lock, because the bell may have rung for a job that has yet to be committed.
      const { items, nextAtMs } = await server.write<{ items: Row[]; nextAtMs: number | null }>('due', {
        nowMs,
      });
      return { items: entriesOf(items), nextAtMs: nextAtMs ?? undefined };
    },

    areLive: (ids) => areLive(server, ids),
    firsts: (after) => server.read('firsts', { after }),
    lapsed: () => server.write('lapsed', { worker, leaseMs }),

    async *abandoned(workerIds) {
      for (const id of workerIds)
        yield* readLeases(server, await server.write<LeaseName[]>('abandoned', { worker: id }), true);
    },

    lead: (chore, forMs) => server.write('lead', { chore, worker, forMs }),

    async sweep() {
      const { after, hasMore } = await server.write<{ after: string; hasMore: boolean }>('sweep', {
        after: sweptUpTo,
        spans: SPANS,
      });
      sweptUpTo = after;
      return hasMore;
    },
  };
}
