import { spendOf } from '../../job/payload.ts';
import { stopsAt } from '../../scheduling/limits.ts';
import type { Activity } from '../../scheduling/pace.ts';
import { collected, inPages } from '../../support/batches.ts';
import {
  changed,
  headOf,
  type Queues,
  type QueueState,
  type SettingsChange,
  type StoredSettings,
} from '../inspection.ts';
import { QUEUES_A_CALL } from '../limits.ts';
import { ACTIVITY } from '../session.ts';
import { pauseQueue, setLined, stopTimesOf } from './holds.ts';
import { Lines } from './lines.ts';
import { HEADS } from './lineup.ts';
import { rerankQueue } from './rerank.ts';
import { isLined, type Queue, storedBytes, type Transaction, type Transactions } from './transaction.ts';
import { inRunOrder } from './waiting.ts';
import { Windows } from './window.ts';

function holdsAllTenants(transaction: Transaction, queue: Queue): boolean {
  if (!isLined(queue) || !queue.controls.lined || !queue.vouched || queue.listed > 0) return false;
  const hasHead = transaction.db.get('SELECT 1 FROM heads WHERE queue = ? LIMIT 1', queue.name);
  return !hasHead && transaction.part(Lines).nextOpening(queue) > transaction.nowMs;
}

/** Where tenants can be held back, the first job that is ranked may not be the next to start. */
function nextCostOf({ db }: Transaction, queue: Queue, head: string): number {
  const next = isLined(queue) ? db.get<{ payload: string }>(HEADS, queue.name, 1)?.payload : head;
  return spendOf(next ?? '');
}

function stateOf(transaction: Transaction, name: string): QueueState {
  const { nowMs } = transaction;
  const queue = transaction.queue(name);
  const [head] = inRunOrder(transaction, name, 0, 1);
  const windows = transaction.part(Windows);
  const freeInMs = (opensAt: number | undefined): number | undefined =>
    opensAt ? opensAt - nowMs : undefined;
  return {
    name,
    settings: queue.settings,
    ...stopsAt(stopTimesOf(queue), nowMs),
    waiting: queue.ranked + queue.listed,
    running: queue.running,
    head: head && headOf(storedBytes(head.payload)),
    holdsAllTenants: head !== undefined && holdsAllTenants(transaction, queue),
    rateFreeInMs: freeInMs(windows.ofQueue(queue, 'rate')?.opensAt(1)),
    budgetFreeInMs:
      head &&
      freeInMs(windows.ofQueue(queue, 'budget')?.opensAt(nextCostOf(transaction, queue, head.payload))),
  };
}

function tenantWindowsOf({ tenantRate, tenantBudget }: StoredSettings): string {
  return [tenantRate?.max, tenantRate?.perMs, tenantBudget?.max, tenantBudget?.perMs].join();
}

/** Says whether the tenants that are held back need another look. */
function change(transaction: Transaction, name: string, changes: SettingsChange): boolean {
  const queue = transaction.edit(name);
  const before = queue.settings;
  const after: StoredSettings = { dynamic: false, ...changed<Partial<StoredSettings>>(before, changes) };
  queue.settings = after;

  const agingChanged = after.agingPerMinute !== before.agingPerMinute;
  if (agingChanged) queue.aging_epoch = transaction.nowMs;
  const capChanged = after.tenantConcurrency !== before.tenantConcurrency;
  if (agingChanged || capChanged || (before.dynamic && !after.dynamic)) queue.stale = 1;
  const hasNewWindows = tenantWindowsOf(after) !== tenantWindowsOf(before);
  if (hasNewWindows || capChanged) {
    const hasRecords = transaction.db.get('SELECT 1 FROM tenants WHERE queue = ? LIMIT 1', name);
    setLined(transaction, queue, Boolean(hasRecords || after.tenantRate || after.tenantBudget));
  }
  transaction.part(Windows).ofQueue(queue, 'budget')?.extend();
  transaction.wake(name);
  return hasNewWindows;
}

export function sqliteQueues(transactions: Transactions): Queues {
  return {
    names: () =>
      transactions.read(({ db }) =>
        db.all<{ name: string }>('SELECT name FROM queues').map(({ name }) => name),
      ),

    states: (names) =>
      collected(
        inPages(names, QUEUES_A_CALL, (some) =>
          transactions.read((transaction) => some.map((name) => stateOf(transaction, name))),
        ),
      ),

    async configure(name, changes) {
      const needsReview = await transactions.write((transaction) => change(transaction, name, changes));
      for (let hasMore = changes.rate === null || changes.budget === null; hasMore; )
        hasMore = await transactions.write((transaction) =>
          transaction.part(Windows).forgetRemoved(transaction.queue(name)),
        );
      await rerankQueue(transactions, name);
      for (let after: string | undefined = needsReview ? '' : undefined; after !== undefined; ) {
        const from: string = after;
        after = await transactions.write((transaction) =>
          transaction.part(Lines).reviewAfter(transaction.queue(name), from),
        );
      }
    },

    pause: (name, forMs) =>
      transactions.write((transaction) => {
        pauseQueue(transaction, transaction.edit(name), forMs);
        transaction.wake(name);
      }),

    activity: (name) =>
      transactions.read(({ db, nowMs }) =>
        db.all<Activity>(
          `SELECT from_ms AS fromMs, to_ms AS toMs, started, finished, failed, waited_ms AS waitedMs
           FROM activity WHERE queue = ? AND bucket > ? ORDER BY bucket`,
          name,
          nowMs / ACTIVITY.bucketMs - ACTIVITY.buckets,
        ),
      ),
  };
}
