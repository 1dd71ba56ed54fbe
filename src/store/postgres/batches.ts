// New jobs go to the server in batches, since placing many in one queue costs little more than placing one.
import type { StoredJob } from '../../job/payload.ts';
import { encodeJob } from './wire.ts';

export interface Arrival {
  readonly job: StoredJob;
  readonly dueAtMs?: number | undefined;
}

/** It may be a duplicate, or be blocked, so what comes before it must have been stored. */
export function goesAlone({ unique, barrier }: StoredJob): boolean {
  return unique !== undefined || barrier !== undefined;
}

/** Gathers the jobs of each queue, with those that are delayed apart. None passes a job that goes alone. */
export function inBatches<Item extends Arrival>(items: readonly Item[]): Item[][] {
  const batches: Item[][] = [];
  const open = new Map<string, Item[]>();
  for (const item of items) {
    if (goesAlone(item.job)) {
      open.clear();
      batches.push([item]);
      continue;
    }
    const kind = `${item.dueAtMs === undefined} ${item.job.queue}`;
    const batch = open.get(kind);
    if (batch) batch.push(item);
    else open.set(kind, batches[batches.push([item]) - 1] as Item[]);
  }
  return batches;
}

/** For `store_batch` in sql/moves/moves.sql. */
export function encodeBatch(
  batch: readonly Arrival[],
): { jobs: Record<string, unknown>[] } & Record<string, unknown> {
  const { queue, barrier } = (batch[0] as Arrival).job;
  return { queue, barrier, jobs: batch.map(({ job, dueAtMs }) => encodeJob(job, dueAtMs)) };
}
