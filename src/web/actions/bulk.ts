import type { BulkQuery } from '../../client/bulk.ts';
import { infoOf } from '../../client/entries.ts';
import { need } from '../../store/store.ts';
import { count, describe } from '../../support/describe.ts';
import { filterOf, fits, setAsideState } from '../reading/set-aside.ts';
import type { View } from '../view.ts';
import type { Action } from './action.ts';

/** `undefined` if no job is left with the error message, which the query names by its digest. */
async function bulkQueryOf({ store, query }: View): Promise<BulkQuery | undefined> {
  const state = setAsideState(query.state);
  const filter = filterOf(query);
  const { name, queue, error, message } = filter;
  if (message === undefined) return { state, name, queue, error: { name: error } };
  for await (const entry of need(store, 'records', 'changing jobs in bulk').list(state)) {
    const job = infoOf(entry);
    if (fits(job, filter)) return { state, name, queue, error: { name: error, message: job.error?.message } };
  }
  return undefined;
}

/** Such as: every dead job named "Report" in "mail". */
async function scopeOf(view: View): Promise<string> {
  const state = setAsideState(view.query.state);
  const { name, queue, error, message } = filterOf(view.query);
  const text = message && (await bulkQueryOf(view))?.error?.message;
  const conditions = [
    name && `named ${describe(name)}`,
    queue && `in ${describe(queue)}`,
    error && `that failed with ${describe(text ? `${error}: ${text}` : error)}`,
  ].filter(Boolean);
  if (conditions.length > 0 || message) return `every ${state} job ${conditions.join(' ')}`;
  const totals = await need(view.store, 'records', 'changing jobs in bulk').totals();
  return `every ${state} job (${count(totals[state], 'job')})`;
}

export const BULK_ACTIONS = {
  'retry-all': {
    question: async (view) => ({
      title: 'Queue these jobs now?',
      detail: `This puts ${await scopeOf(view)} in its queue now, with the priority that it has.`,
      yes: 'Queue them',
    }),
    async run(view) {
      const jobs = await bulkQueryOf(view);
      return `Queued ${count(jobs ? await view.client.retryJobs(jobs) : 0, 'job')}.`;
    },
  },
  'delete-all': {
    question: async (view) => ({
      title: 'Delete these jobs?',
      detail: `This deletes ${await scopeOf(view)} for good.`,
      yes: 'Delete them',
      destroys: true,
    }),
    async run(view) {
      const jobs = await bulkQueryOf(view);
      return `Deleted ${count(jobs ? await view.client.deleteJobs(jobs) : 0, 'job')}.`;
    },
  },
} satisfies Record<string, Action>;
