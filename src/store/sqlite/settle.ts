// The first half of an exchange: ends leases, and sends each job to its destination.
import { comesBack, type Destination, GONE } from '../../job/destination.ts';
import { spendOf } from '../../job/payload.ts';
import type { Refusal, Settlement } from '../session.ts';
import { fateOf } from '../watching.ts';
import { applyHold } from './holds.ts';
import { Lines } from './lines.ts';
import { carryOut, deliver } from './moves.ts';
import { forgetRanks } from './rerank.ts';
import { Tenants } from './tenants.ts';
import { isLined, keepsReady, type Queue, type Transaction } from './transaction.ts';
import type { Standing } from './turns.ts';
import { Changes } from './watches.ts';
import { type Window, Windows } from './window.ts';

interface RunningRow extends Standing {
  readonly tenant: string | null;
  readonly started_at: number;
  readonly cancelled: number;
  readonly final: number;
}

/** Gives back what the claim of a job that never started took from each rate and budget. */
function refund(transaction: Transaction, queue: Queue, row: RunningRow, payload: string | Buffer): void {
  const cost = spendOf(payload);
  const giveBack = (window: Window | undefined, amount: number): void => {
    window?.refund(row.started_at, amount);
    if (window) transaction.wake(queue.name);
  };
  giveBack(transaction.part(Windows).ofQueue(queue, 'rate'), 1);
  giveBack(transaction.part(Windows).ofQueue(queue, 'budget'), cost);
  if (row.tenant === null || !queue.controls.lined) return;
  const tenant = transaction.part(Tenants).of(queue, row.tenant);
  giveBack(tenant.windows.rate, 1);
  giveBack(tenant.windows.budget, cost);
  transaction.part(Lines).review(tenant);
}

/** For a job whose lease has ended. */
function removeJob(transaction: Transaction, queue: Queue, key: number, destination: Destination): void {
  transaction.part(Changes).add(key, fateOf(destination));
  transaction.db.run('DELETE FROM jobs WHERE key = ?', key);
  queue.running--;
  // The first release leaves rows behind for the jobs that it runs.
  if (queue.running + queue.ranked === 0 && isLined(queue) && keepsReady(queue))
    forgetRanks(transaction, queue);
}

export function settle(
  transaction: Transaction,
  { lease, destination, cancelled, unstarted, hold }: Settlement,
): Refusal | undefined {
  const { db } = transaction;
  if (destination.effects && transaction.isSpent) return 'later';
  const key = Number(lease.key);
  const queue = transaction.edit(lease.queue);
  const { concurrency, tenantConcurrency, dynamic } = queue.settings;
  const capsTenants = tenantConcurrency !== undefined || Boolean(queue.controls.cappedTenants);
  const mayFreeLimit = concurrency !== undefined || (capsTenants && !lease.hasNoTenant);
  // Most jobs just go, and then nothing need be read first.
  const isGone = destination.to === 'gone' && !destination.kept;
  const justGoes = isGone && !unstarted && !mayFreeLimit;
  if (
    justGoes &&
    db.run('DELETE FROM running WHERE job = ? AND token = ? AND NOT cancelled', key, lease.token) > 0
  ) {
    removeJob(transaction, queue, key, destination);
    if (destination !== GONE) carryOut(transaction, destination.effects);
    return undefined;
  }

  const row = db.get<RunningRow>(
    'SELECT tenant, turn, arrival, started_at, cancelled, final FROM running WHERE job = ? AND token = ?',
    key,
    lease.token,
  );
  if (!row) return 'lost';
  if (row.cancelled && !cancelled) return 'cancelled';
  if (hold?.tenant !== undefined && !dynamic) return 'plain';

  if (hold) applyHold(transaction, queue, hold);
  if (row.final && comesBack(destination)) return 'cancelled';
  if (capsTenants && row.tenant !== null) transaction.part(Lines).release(queue, row.tenant);
  db.run('DELETE FROM running WHERE job = ?', key);
  if (unstarted) refund(transaction, queue, row, lease.payload);
  if (concurrency !== undefined || tenantConcurrency !== undefined) transaction.wake(queue.name);
  removeJob(transaction, queue, key, destination);
  deliver(transaction, destination, { payload: lease.payload, standing: row });
  return undefined;
}
