// A rate limit is a log of starts, so it holds for any window, not only for fixed ones.
import type { Queue, Transaction } from './transaction.ts';

export interface RateRoom {
  readonly room: number;
  /** When the oldest start in the window leaves it. */
  readonly freeInMs: number;
}

/** Reads only. */
export function rateRoom({ db, nowMs }: Transaction, queue: Queue): RateRoom | undefined {
  const { rate } = queue.settings;
  if (!rate) return undefined;
  const row = db.get<{ expired: number; oldest: number | null }>(
    `SELECT (SELECT total(count) FROM starts WHERE queue = ? AND at <= ?) AS expired,
            (SELECT min(at) FROM starts WHERE queue = ? AND at > ?) AS oldest`,
    queue.name,
    nowMs - rate.perMs,
    queue.name,
    nowMs - rate.perMs,
  );
  const used = queue.rate_used - (row?.expired ?? 0);
  return { room: Math.max(0, rate.max - used), freeInMs: (row?.oldest ?? nowMs) + rate.perMs - nowMs };
}

export function recordStarts({ db, nowMs }: Transaction, queue: Queue, count: number): void {
  const { rate } = queue.settings;
  if (!rate) return;
  const expired = db.all<{ count: number }>(
    'DELETE FROM starts WHERE queue = ? AND at <= ? RETURNING count',
    queue.name,
    nowMs - rate.perMs,
  );
  db.run(
    'INSERT INTO starts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count',
    queue.name,
    nowMs,
    count,
  );
  queue.rate_used += count - expired.reduce((sum, row) => sum + row.count, 0);
}
