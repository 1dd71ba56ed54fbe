// Enqueues inside the application's transaction. Nothing here is batched with other calls or sent again.
import type { NewJob } from '../job/new-job.ts';
import type { Transaction } from '../job/transaction.ts';
import { need, type Store } from '../store/store.ts';
import { endOfBatch } from '../support/batches.ts';
import { invalidOption } from '../support/options.ts';
import { ENQUEUE_LIMITS } from './outbox.ts';
import { checkQueues } from './refusals.ts';
import type { Retiming } from './retiming.ts';

/** The latest enqueue of each transaction. One connection runs one statement at a time, in the order of the calls. */
const latest = new WeakMap<Transaction, Promise<unknown>>();

/** The one transaction that the jobs of a call have, if any. */
export function transactionOf(jobs: readonly NewJob[]): Transaction | undefined {
  const transaction = jobs[0]?.transaction;
  if (jobs.every((job) => job.transaction === transaction)) return transaction;
  throw invalidOption(
    'enqueueMany',
    'every item must have the same transaction. Give it in the shared options.',
  );
}

/** Gives each job's id, or for a duplicate that of its holder. */
export async function addWithin(
  store: Store,
  transaction: Transaction,
  made: readonly NewJob[],
  retiming: Retiming | undefined,
): Promise<string[]> {
  const transactions = need(store, 'transactions', 'transaction');
  // Setting the clock also makes the schema, which the transaction's statement needs.
  await store.clock?.set();
  const jobs = (await retiming?.corrected(made)) ?? made;
  const ids: string[] = [];
  // All are checked with the first batch, so that a refusal leaves none behind.
  let demanding = jobs.filter((job) => job.needs !== undefined);
  while (ids.length < jobs.length) {
    const some = jobs.slice(
      ids.length,
      endOfBatch(jobs, ids.length, ENQUEUE_LIMITS, (job) => job.payload.length),
    );
    const holders = await transactions.add(transaction, some, demanding);
    // This throws the refusal, unless the transaction's snapshot is older than the queue's settings.
    if (!holders) await checkQueues(store.queues, demanding);
    else ids.push(...some.map((job, index) => holders[index] ?? job.id));
    demanding = [];
  }
  return ids;
}

/** Starts `add` once the transaction's earlier enqueues have ended. */
export function inCallOrder(transaction: Transaction, add: () => Promise<string[]>): Promise<string[]> {
  const added = (latest.get(transaction) ?? Promise.resolve()).then(add, add);
  latest.set(transaction, added);
  return added;
}
