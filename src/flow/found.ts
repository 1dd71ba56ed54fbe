import { isLive } from '../job/info.ts';
import { isJunk, type Job, readJob } from '../job/payload.ts';
import type { Entry } from '../store/commit.ts';
import type { Journals } from '../store/journals.ts';
import { CALL_LIMITS } from '../store/limits.ts';
import { inPages } from '../support/batches.ts';

export interface FoundJob {
  readonly entry: Entry;
  readonly job: Job;
}

export type Found<Item> = { readonly item: Item } & (
  | FoundJob
  | { readonly entry?: undefined; readonly job?: undefined }
);

function foundIn(entry: Entry | undefined): FoundJob | undefined {
  const job = entry && readJob(entry.payload, entry.queue);
  return job && !isJunk(job) ? { entry, job } : undefined;
}

/** A kept job has ended for good. A dead one may be retried. */
export function exists(found: FoundJob | undefined): found is FoundJob {
  return found !== undefined && (isLive(found.entry.state) || found.entry.state === 'dead');
}

export async function findJob(journals: Journals, id: string): Promise<FoundJob | undefined> {
  return foundIn((await journals.find([id]))[0]);
}

/** Each item with its job, if that exists. A page is as much as the store reads in one call. */
export function foundPages<Item extends { readonly id: string }>(
  journals: Journals,
  items: readonly Item[],
): AsyncIterable<readonly Found<Item>[]> {
  return inPages(items, CALL_LIMITS.jobs, async (some) => {
    const entries = await journals.find(some.map(({ id }) => id));
    return entries.map((entry, index) => ({ item: some[index], ...foundIn(entry) }) as Found<Item>);
  });
}
