import type { BulkQuery } from '../../../client/bulk.ts';
import { SET_ASIDE } from '../../../client/job-handle.ts';
import type { JobFilter } from '../../../client/listing.ts';
import type { JobState } from '../../../job/info.ts';
import { count } from '../../../support/describe.ts';
import { invalidOption } from '../../../support/options.ts';
import { withExistingStore } from '../../existing-store.ts';
import type { ListingFlags, PeriodFlags } from '../../flags.ts';
import { printNote, printResult } from '../../output.ts';
import { jobTable } from '../../views/jobs.ts';
import { ProgressLine } from './progress-line.ts';

export type BulkAction = 'retry' | 'delete';

export interface JobsFlags extends ListingFlags, PeriodFlags {
  state: JobState;
  queue?: string;
  name?: string;
  tenant?: string;
  parent?: string;
  error?: string;
  search?: string;
  limit: number;
  cursor?: string;
  all?: boolean;
}

function filterOf({ queue, name, tenant, parent, error, search, since, until }: JobsFlags): JobFilter {
  const named = error === undefined ? undefined : { name: error };
  return { queue, name, tenant, parentId: parent, error: named, search, since, until };
}

export async function listJobs(flags: JobsFlags): Promise<void> {
  const { state, limit, cursor } = flags;
  const filter = filterOf(flags);
  const page = await withExistingStore(flags, (client) => client.jobs({ state, limit, cursor, ...filter }));
  const isFiltered = Object.values(filter).some((value) => value !== undefined);
  printResult(flags, page, () =>
    page.jobs.length > 0 ? jobTable(page.jobs, state) : `No ${state} jobs${isFiltered ? ' match' : ''}.`,
  );
  if (page.cursor && !flags.json)
    printNote(`There are more. For the next page, add: --cursor ${page.cursor}`);
}

export async function changeJobs(action: BulkAction, flags: JobsFlags): Promise<void> {
  const state = SET_ASIDE.find((candidate) => candidate === flags.state);
  if (!state) {
    const instead =
      action === 'delete' && ['waiting', 'blocked'].includes(flags.state)
        ? ' To empty a queue: fairturn queue NAME clear'
        : '';
    throw invalidOption(`jobs ${action}`, `--state must be one of: ${SET_ASIDE.join(', ')}.${instead}`);
  }
  const verb = action === 'retry' ? 'Retried' : 'Deleted';
  const progress = new ProgressLine();
  const query: BulkQuery = {
    state,
    ...filterOf(flags),
    onProgress: ({ changed, examined, total }) =>
      progress.show(examined, total, `${verb.toLowerCase()} ${count(changed, 'job')}`),
  };
  const changed = await withExistingStore(flags, (client) =>
    action === 'retry' ? client.retryJobs(query) : client.deleteJobs(query),
  ).finally(() => progress.end());
  printResult(flags, { changed }, () => `${verb} ${count(changed, `${state} job`)}.`);
}
