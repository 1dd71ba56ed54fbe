import { checkQueues } from '../client/refusals.ts';
import { holderIn, type Store } from '../store/store.ts';

/** So that code which enqueues in a transaction can be tested. Its jobs are stored at once, and no rollback undoes that. */
export function takingTransactions(store: Store): Store {
  return {
    ...store,
    lacks: { ...store.lacks, transactions: undefined },
    transactions: {
      async add(_, jobs, demanding) {
        await checkQueues(store.queues, demanding);
        return (await store.add(jobs)).map(holderIn);
      },
    },
  };
}
