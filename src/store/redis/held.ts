// What workers hold. A running job names its worker and not the other way round, so this reads through them all.
import { collected, inPages } from '../../support/batches.ts';
import { CALL_LIMITS } from '../limits.ts';
import type { LapsedLease, LeaseName } from '../session.ts';
import type { Server } from './server.ts';

type Held = LeaseName & { readonly worker: string };

export async function heldBy(server: Server, workers: readonly string[]): Promise<Held[]> {
  const byKey = new Map<string, Held>();
  let cursor = '0';
  do {
    const page = await server.run('holders', { workers, cursor });
    for (const job of page.held ?? []) byKey.set(job.key, job);
    cursor = page.cursor;
  } while (cursor !== '0');
  return [...byKey.values()];
}

/** Reads those of the leases that still stand, latest arrival first. `ifLapsed` leaves out those of live workers. */
export async function* readLeases(
  server: Server,
  names: readonly LeaseName[],
  ifLapsed: boolean,
): AsyncIterable<LapsedLease[]> {
  const arrivals = await collected(
    inPages(names, CALL_LIMITS.jobs, async (some) => {
      const { jobs } = await server.run('leased', { keys: some.map(({ key }) => key) });
      return jobs.map((job, index) => ({ ...(some[index] as LeaseName), arrival: job ? job.arrival : 0 }));
    }),
  );
  arrivals.sort((a, b) => b.arrival - a.arrival);
  const pages = inPages(arrivals, CALL_LIMITS.jobs, async (some) => {
    const { jobs, bytes } = await server.run('leased', {
      keys: some.map(({ key }) => key),
      ifLapsed,
      withPayloads: true,
    });
    return jobs.map((job, index): LapsedLease[] => {
      const { key, token } = some[index] as LeaseName;
      if (!job || job.token !== token) return [];
      return [
        {
          key,
          token,
          queue: job.queue,
          startedAtMs: job.startedAtMs,
          progress: job.progress,
          ranAlone: job.ranAlone,
          cancelled: job.cancelled,
          payload: bytes(job.payload as number),
        },
      ];
    });
  });
  for await (const page of pages) yield page.flat();
}
