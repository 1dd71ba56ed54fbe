// The second half of an exchange: walks the plan, and leases what it takes. The twin of store/redis/lua/claim.lua.
import { stoppedUntil } from '../../scheduling/limits.ts';
import { type Plan, type Supply, walk } from '../../scheduling/walk.ts';
import { CALL_LIMITS } from '../limits.ts';
import type { Lease, Offer } from '../session.ts';
import { restsUntil } from './affording.ts';
import { Front, type Source, type TakenJob } from './front.ts';
import { stopTimesOf } from './holds.ts';
import { Lines } from './lines.ts';
import { Lineup } from './lineup.ts';
import { rerank } from './rerank.ts';
import { isLined, type Queue, storedBytes, type Transaction } from './transaction.ts';
import { Changes } from './watches.ts';
import { Windows } from './window.ts';

export interface Claimant {
  readonly workerId: string;
  readonly token: string;
  /** Rises with every job that this worker claims. */
  claims: number;
}

interface QueueSupply extends Supply, Offer {
  end: Supply['end'];
  retryInMs?: number;
  readonly leases: Lease[];
}

/** The least that a head which is passed over counts as, which bounds how many one claim clears away. */
const PASSED_HEAD_BYTES = 8192;

export class Claim {
  readonly #transaction: Transaction;
  readonly #claimant: Claimant;
  /** What is left to do for each queue, once the walk is over. */
  readonly #closings: (() => void)[] = [];
  #bytesLeft: number = CALL_LIMITS.bytes;

  constructor(transaction: Transaction, claimant: Claimant) {
    this.#transaction = transaction;
    this.#claimant = claimant;
  }

  walk(plan: Plan): Map<string, Offer> {
    const transaction = this.#transaction;
    const offers = new Map<string, Offer>();
    const { end } = walk(plan, (name) => {
      const supply = this.#supplyOf(transaction.queue(name), plan.slots);
      offers.set(name, supply);
      return supply;
    });
    for (const close of this.#closings) close();
    if (end === 'dry')
      for (const name of offers.keys()) transaction.db.run('INSERT OR IGNORE INTO sleepers VALUES (?)', name);
    return offers;
  }

  #supplyOf(queue: Queue, slots: number): QueueSupply {
    const transaction = this.#transaction;
    if (queue.paused) return this.#held(Infinity);
    // It gives nothing until it is in order, and the others go on meanwhile.
    if (!rerank(transaction, queue.name)) return this.#held(0);
    const waiting = queue.ranked + queue.listed;
    if (waiting === 0) return { count: 0, end: 'empty', leases: [] };
    const opensAt = stoppedUntil(stopTimesOf(queue));
    if (opensAt > transaction.nowMs) return this.#held(opensAt);
    // Any of the tenants whose time has come may have the best job.
    if (isLined(queue) && queue.controls.lined && !transaction.part(Lines).reopen(queue))
      return this.#held(0);

    const most = Math.min(waiting, (queue.settings.concurrency ?? Infinity) - queue.running);
    if (most <= 0) return this.#held(Infinity);
    const restUntilMs = restsUntil(transaction, queue);
    if (restUntilMs) return this.#held(restUntilMs);
    const rate = transaction.part(Windows).ofQueue(queue, 'rate');
    const budget = transaction.part(Windows).ofQueue(queue, 'budget');
    const count = rate ? Math.max(0, Math.min(most, rate.size.max - rate.used)) : most;
    const source = isLined(queue)
      ? new Lineup(transaction, queue, budget)
      : new Front(transaction, queue, budget, Math.min(count, slots));
    const supply: QueueSupply = {
      count,
      end: count < waiting ? 'held' : 'empty',
      leases: [],
      pull: (wanted) => this.#pull(queue, source, supply, wanted),
    };
    this.#closings.push(() => {
      source.flush();
      rate?.spend(supply.leases.length);
      const rateOpensAt = supply.leases.length < waiting && rate?.opensAt(1);
      if (rateOpensAt) supply.retryInMs = this.#msUntil(rateOpensAt);
    });
    return supply;
  }

  #held(untilMs: number): QueueSupply {
    return { count: 0, end: 'held', retryInMs: this.#msUntil(untilMs), leases: [] };
  }

  #msUntil(atMs: number): number | undefined {
    return atMs < Infinity ? Math.max(0, atMs - this.#transaction.nowMs) : undefined;
  }

  #pull(queue: Queue, source: Source, supply: QueueSupply, wanted: number): number {
    let taken = 0;
    while (taken < wanted && this.#bytesLeft > 0) {
      const step = source.take(wanted - taken);
      if ('opensAt' in step) {
        supply.retryInMs = this.#msUntil(step.opensAt);
        break;
      }
      if ('job' in step) {
        supply.leases.push(this.#lease(queue, step.job));
        taken++;
      } else {
        this.#bytesLeft -= Math.max(step.passedBytes, PASSED_HEAD_BYTES);
      }
    }
    if (taken < wanted) supply.end = this.#bytesLeft > 0 ? 'held' : 'unready';
    return taken;
  }

  #lease(queue: Queue, { key, tenant, turn, arrival, payload }: TakenJob): Lease {
    const { db, nowMs } = this.#transaction;
    const { workerId, token } = this.#claimant;
    const { dynamic } = queue.settings;
    this.#bytesLeft -= payload.length;
    queue.changed = true;
    queue[dynamic ? 'ranked' : 'listed']--;
    queue.running++;
    this.#transaction.part(Changes).add(key);
    db.run(
      'INSERT INTO running (job, queue, tenant, worker, token, started_at, turn, arrival, claim_order) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)',
      key,
      queue.name,
      tenant,
      workerId,
      token,
      nowMs,
      turn,
      // Should its queue be marked meanwhile, a listed job comes back ahead of all that were ranked after it left.
      dynamic ? arrival : ++queue.arrivals,
      ++this.#claimant.claims,
    );
    return {
      key: String(key),
      token,
      queue: queue.name,
      payload: storedBytes(payload),
      hasNoTenant: tenant === null,
    };
  }
}
