// In a queue that can hold tenants back, each tenant's ranked jobs also stand in a line of its own, which is the index
// `waiting_by_tenant`. The twin of store/redis/lua/lines.lua. A tenant with jobs has a head, or is listed by when it
// opens, or waits for a job of its own to end or for a resume. So a claim never steps over jobs that are held back.
import { stoppedUntil } from '../../scheduling/limits.ts';
import { addHead, type RankedJob, removeHead } from './heads.ts';
import { Ready } from './ready.ts';
import { type Tenant, Tenants } from './tenants.ts';
import { isLined, keepsReady, leastSpendIn, LIMIT, type Queue, type Transaction } from './transaction.ts';

/** The most tenants whose time has come that one transaction looks at. */
const MOST_REVIEWS = 500;

export type LinedJob = RankedJob & { readonly ready: number | null };

export const IN_LINE = 'INDEXED BY waiting_by_tenant WHERE queue = ? AND capped_tenant = ?';

/** Where there are ready jobs, they say so without counting those that run. */
export function hasRoomFor(tenant: Tenant, job: LinedJob): boolean {
  return keepsReady(tenant.queue) ? job.ready === 1 : tenant.hasRoom;
}

export class Lines {
  readonly #transaction: Transaction;
  #reviewsLeft = MOST_REVIEWS;

  constructor(transaction: Transaction) {
    this.#transaction = transaction;
  }

  /** For a job that has just got its row. */
  join(queue: Queue, job: RankedJob): void {
    if (job.tenant === null) return addHead(this.#transaction, queue, job);
    const [first, second] = this.#frontOf(queue, job.tenant, 2);
    if (first?.arrival !== job.arrival) return;
    if (second) removeHead(this.#transaction, queue, second);
    this.review(this.#tenant(queue, job.tenant));
  }

  /** For a job that has lost its row without running. */
  leave(queue: Queue, job: RankedJob): void {
    removeHead(this.#transaction, queue, job);
    if (job.tenant !== null) this.review(this.#tenant(queue, job.tenant));
  }

  /** For a running job that is about to lose its row. */
  release(queue: Queue, key: string): void {
    const tenant = this.#tenant(queue, key);
    const wasFull = keepsReady(queue) ? this.#transaction.part(Ready).release(queue, key) : !tenant.hasRoom;
    tenant.count(-1);
    if (wasFull) this.review(tenant);
  }

  /** Follows whatever may have changed when a tenant's first job can start. That job's cost is left to the claim. */
  review(tenant: Tenant): void {
    const transaction = this.#transaction;
    const { queue, record } = tenant;
    if (stoppedUntil(record) > 0 && stoppedUntil(record) <= transaction.nowMs) tenant.amend({});
    const [first] = isLined(queue) ? this.#frontOf(queue, tenant.key, 1) : [];
    const opensAt = tenant.opensAt(first && leastSpendIn(queue));
    this.listOpening(tenant, opensAt);
    if (!first) return;
    (opensAt === 0 && hasRoomFor(tenant, first) ? addHead : removeHead)(transaction, queue, first);
    transaction.wake(queue.name);
  }

  /** Lists a tenant for another look at that time. */
  listOpening({ queue, key }: Tenant, atMs: number): void {
    const { db } = this.#transaction;
    if (atMs > 0 && atMs < Infinity) db.run('REPLACE INTO openings VALUES (?, ?, ?)', queue.name, key, atMs);
    else if (queue.controls.lined)
      db.run('DELETE FROM openings WHERE queue = ? AND tenant = ?', queue.name, key);
  }

  /** Takes a step through the tenants whose time has come. Says whether that was all of them. */
  reopen(queue: Queue): boolean {
    const { db, nowMs } = this.#transaction;
    const most = this.#reviewsLeft;
    const sql = `SELECT tenant FROM openings INDEXED BY openings_by_time WHERE queue = ? AND at <= ? ORDER BY at ${LIMIT}`;
    const due = db.all<{ tenant: string }>(sql, queue.name, nowMs, most + 1);
    for (const { tenant } of due.slice(0, most)) {
      db.run('DELETE FROM openings WHERE queue = ? AND tenant = ?', queue.name, tenant);
      this.review(this.#tenant(queue, tenant));
      this.#reviewsLeft--;
    }
    return due.length <= most;
  }

  /** A step through the tenants that are held back, after their limits have changed. Gives the one to go on after. */
  reviewAfter(queue: Queue, after: string): string | undefined {
    const sql = `SELECT tenant FROM openings WHERE queue = ? AND tenant > ? ORDER BY tenant LIMIT ${MOST_REVIEWS}`;
    const listed = this.#transaction.db.all<{ tenant: string }>(sql, queue.name, after);
    for (const { tenant } of listed) this.review(this.#tenant(queue, tenant));
    return listed[MOST_REVIEWS - 1]?.tenant;
  }

  nextOpening(queue: Queue): number {
    const sql = 'SELECT min(at) AS at FROM openings INDEXED BY openings_by_time WHERE queue = ?';
    const first = queue.controls.lined
      ? this.#transaction.db.get<{ at: number | null }>(sql, queue.name)
      : undefined;
    return first?.at ?? Infinity;
  }

  /**
   * For a queue that has no heads. If the first release has changed it, jobs may be in no line, so it is ranked afresh.
   * Says whether it is.
   */
  mend(queue: Queue): boolean {
    if (queue.vouched || keepsReady(queue)) return false;
    this.#transaction.edit(queue.name).stale = 1;
    return true;
  }

  #tenant(queue: Queue, key: string): Tenant {
    return this.#transaction.part(Tenants).of(queue, key);
  }

  #frontOf(queue: Queue, tenant: string, count: 1 | 2): LinedJob[] {
    return this.#transaction.db.all(
      `SELECT capped_tenant AS tenant, sort, turn, arrival, ready FROM waiting ${IN_LINE} ORDER BY sort, turn, arrival LIMIT ${count}`,
      queue.name,
      tenant,
    );
  }
}
