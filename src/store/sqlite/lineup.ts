// One claim's way through a queue that has lines: the twin of store/redis/lua/lineup.lua. It merges the stored heads with
// the jobs that follow those it takes, and writes the heads back once, in `flush`.
import { spendOf } from '../../job/payload.ts';
import { affordableAt, rest } from './affording.ts';
import { readAhead, type Source, type Step } from './front.ts';
import { addHead, firstHeadTurn } from './heads.ts';
import { hasRoomFor, IN_LINE, type LinedJob, Lines } from './lines.ts';
import { Ready } from './ready.ts';
import { type Tenant, Tenants } from './tenants.ts';
import { keepsReady, leastSpendIn, LIMIT, type Queue, type Transaction } from './transaction.ts';
import { Turns } from './turns.ts';
import type { Window } from './window.ts';

interface Candidate extends LinedJob {
  /** Null for a head whose job has gone. */
  readonly key: number | null;
  readonly payload: string;
  effective: number;
}

/** What has been read ahead of one tenant's line. The next job is last. */
interface Line {
  ahead: Candidate[];
  taken: number;
}

export const HEADS = `
  SELECT h.sort, h.turn AS effective, h.job_turn AS turn, h.arrival, w.ready, j.key, j.tenant, coalesce(j.payload, '') AS payload
  FROM heads h
    LEFT JOIN waiting w ON w.queue = h.queue AND w.lane = 0 AND w.sort = h.sort AND w.turn = h.job_turn AND w.arrival = h.arrival
    LEFT JOIN jobs j ON j.key = w.job
  WHERE h.queue = ? ORDER BY h.sort, h.turn, h.arrival ${LIMIT}`;

const LINE = `
  SELECT w.sort, w.turn, w.arrival, w.ready, j.key, j.tenant, j.payload
  FROM (SELECT * FROM waiting ${IN_LINE} ORDER BY sort, turn, arrival ${LIMIT}) w CROSS JOIN jobs j ON j.key = w.job`;

function comesBefore(a: Candidate, b: Candidate): boolean {
  return (a.sort - b.sort || a.effective - b.effective || a.arrival - b.arrival) < 0;
}

export class Lineup implements Source {
  readonly #transaction: Transaction;
  readonly #queue: Queue;
  readonly #budget: Window | undefined;
  /** The stored heads that have been read, and the jobs that follow those taken. In both the best is last. */
  #stored: Candidate[] = [];
  #followers: Candidate[] = [];
  readonly #lines = new Map<Tenant, Line>();
  #passed = 0;
  #lastPassed: Candidate | undefined;
  /** Jobs that were taken from a level at which no tenant waits. They stand together, and are deleted together. */
  #unshared: { readonly first: Candidate; last: Candidate } | undefined;
  #isAllRead = false;
  #lastSort: number | undefined;

  constructor(transaction: Transaction, queue: Queue, budget: Window | undefined) {
    this.#transaction = transaction;
    this.#queue = queue;
    this.#budget = budget;
  }

  take(wanted: number): Step {
    const transaction = this.#transaction;
    const queue = this.#queue;
    const lines = transaction.part(Lines);
    const mustMend = keepsReady(queue) && !queue.vouched;
    if (mustMend) {
      this.flush();
      transaction.part(Ready).mendHeads(queue);
    }
    const job = this.#peek(mustMend ? 1 : wanted);
    if (!job) return { opensAt: lines.mend(queue) ? 0 : lines.nextOpening(queue) };
    const { key, payload } = job;
    if (key === null) return this.#passOver(job);

    const tenant = job.tenant === null ? undefined : transaction.part(Tenants).of(queue, job.tenant);
    const cost = this.#budget || tenant?.limits.budget ? spendOf(payload) : 1;
    const opensAt = affordableAt(transaction, payload, cost, (amount) => tenant?.opensAt(amount) ?? 0);
    if (tenant && (opensAt > 0 || !hasRoomFor(tenant, job))) {
      lines.listOpening(tenant, opensAt);
      return this.#passOver(job);
    }
    const fitsAt = affordableAt(transaction, payload, cost, (amount) => this.#budget?.opensAt(amount) ?? 0);
    if (fitsAt) {
      transaction.part(Turns).reach(queue, job.sort, job.effective);
      const untilMs = Math.min(fitsAt, lines.nextOpening(queue));
      rest(transaction, queue, payload, untilMs);
      return { opensAt: untilMs };
    }
    if (!this.#unrank(job)) return this.#passOver(job);

    this.#pass(job);
    this.#lastSort = job.sort;
    this.#budget?.spend(cost);
    transaction.part(Turns).start(queue, job, payload);
    if (tenant) {
      tenant.count(1);
      tenant.spend(cost);
      this.#advance(tenant, wanted);
    }
    return { job: { key, tenant: job.tenant, turn: job.turn, arrival: job.arrival, payload } };
  }

  flush(): void {
    this.#deletePassed();
    this.#deleteUnshared();
    const transaction = this.#transaction;
    const queue = this.#queue;
    const sort = this.#lastSort;
    for (const job of this.#followers) addHead(transaction, queue, job);
    if (sort !== undefined)
      transaction.part(Turns).passForgiven(queue, sort, () => firstHeadTurn(transaction, queue, sort));
    this.#stored = [];
    this.#followers = [];
    this.#lines.clear();
    this.#isAllRead = false;
  }

  #peek(wanted: number): Candidate | undefined {
    if (this.#stored.length === 0 && !this.#isAllRead) {
      this.#deletePassed();
      const count = Math.max(wanted, this.#passed);
      this.#stored = readAhead(this.#transaction, HEADS, [this.#queue.name], count);
      this.#isAllRead = this.#stored.length === 0;
    }
    const head = this.#stored.at(-1);
    const follower = this.#followers.at(-1);
    return follower && (!head || comesBefore(follower, head)) ? follower : head;
  }

  #pass(job: Candidate): void {
    if (job !== this.#stored.at(-1)) return void this.#followers.pop();
    this.#lastPassed = this.#stored.pop();
    this.#passed++;
  }

  #passOver(job: Candidate): Step {
    this.#pass(job);
    return { passedBytes: job.payload.length };
  }

  /** False for a job that had left the ranks already. */
  #unrank(job: Candidate): boolean {
    const queue = this.#queue;
    // A job may have a head too many, but only one at its own turn.
    const isUnshared =
      queue.vouched &&
      job.effective === job.turn &&
      !this.#transaction.part(Turns).applyTo(queue, job.sort, job.tenant);
    if (!isUnshared || this.#unshared?.first.sort !== job.sort) this.#deleteUnshared();
    if (isUnshared) {
      (this.#unshared ??= { first: job, last: job }).last = job;
      return true;
    }
    const sql = 'DELETE FROM waiting WHERE queue = ? AND lane = 0 AND sort = ? AND turn = ? AND arrival = ?';
    return this.#transaction.db.run(sql, queue.name, job.sort, job.turn, job.arrival) > 0;
  }

  /** A queue with aging counts no tenants in its levels, so a job that is held back may stand among them. */
  #deleteUnshared(): void {
    if (!this.#unshared) return;
    const { first, last } = this.#unshared;
    const sql = `DELETE FROM waiting WHERE queue = ? AND lane = 0 AND sort = ?
      AND (turn, arrival) BETWEEN (?, ?) AND (?, ?) AND capped_tenant IS NULL`;
    this.#transaction.db.run(
      sql,
      this.#queue.name,
      first.sort,
      first.turn,
      first.arrival,
      last.turn,
      last.arrival,
    );
    this.#unshared = undefined;
  }

  #deletePassed(): void {
    if (!this.#lastPassed) return;
    const { sort, effective, arrival } = this.#lastPassed;
    const sql = 'DELETE FROM heads WHERE queue = ? AND (sort, turn, arrival) <= (?, ?, ?)';
    this.#transaction.db.run(sql, this.#queue.name, sort, effective, arrival);
    this.#lastPassed = undefined;
  }

  /** The tenant's next job follows the one that was taken, if it may. */
  #advance(tenant: Tenant, wanted: number): void {
    const transaction = this.#transaction;
    const line = this.#lines.get(tenant) ?? { ahead: [], taken: 0 };
    this.#lines.set(tenant, line);
    if (line.ahead.length === 0) {
      // Its share of the claim, if all the tenants in sight take turns.
      const count = Math.max(line.taken + 1, Math.ceil(wanted / (this.#passed + this.#stored.length)));
      line.ahead = readAhead(transaction, LINE, [this.#queue.name, tenant.key], count);
    }
    line.taken++;
    const job = line.ahead.pop();
    if (!job || !hasRoomFor(tenant, job)) return;
    const opensAt = tenant.opensAt(leastSpendIn(this.#queue));
    if (opensAt > 0) return transaction.part(Lines).listOpening(tenant, opensAt);
    job.effective = transaction.part(Turns).effective(this.#queue, job);
    const place = this.#followers.findIndex((other) => comesBefore(other, job));
    this.#followers.splice(place < 0 ? this.#followers.length : place, 0, job);
  }
}
