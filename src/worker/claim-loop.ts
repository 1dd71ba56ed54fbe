// The hot path. Whenever jobs finish or a hint arrives, one call to the store settles what finished and
// claims for the slots that are free. When every queue has come back empty, the loop makes no more calls.
import { setImmediate } from 'node:timers';
import type { Planner } from '../scheduling/planner.ts';
import { type Plan, takenBy, type Walk } from '../scheduling/walk.ts';
import type { Exchange, Lease, Revocation, Session } from '../store/session.ts';
import { type Clock, systemClock } from '../support/clock.ts';
import { StoreError } from '../support/errors.ts';
import { retryDelayMs } from '../support/waiting.ts';
import type { Ending } from './ending.ts';
import { inWalkOrder, walkOver } from './offers.ts';
import type { Outage } from './outage.ts';
import { RECONSIDER_MS } from './rhythm.ts';
import type { Slots } from './slots.ts';

export interface LoopHost {
  readonly session: Session;
  readonly planner: Planner;
  readonly clock: Clock;
  readonly outage: Outage;
  readonly concurrency: number;
  readonly queueCount: number;
  /** Whether a second call may be in flight, so that this process and a server work at the same time. */
  readonly mayOverlap: boolean;
  readonly slots: Pick<Slots, 'free' | 'start' | 'live'>;
  readonly settled: (ending: Ending, refusal: Revocation | undefined) => void;
  /** The store holds these for this worker, but the reply that brought them was lost. */
  readonly orphaned: (leases: readonly Lease[]) => void;
  /** There is nothing to send and nothing in flight. */
  readonly rested: () => void;
}

export class ClaimLoop {
  readonly #host: LoopHost;
  #outbox: Ending[] = [];
  readonly #inFlight = new Set<readonly Ending[]>();
  /** Slots promised to claims that are in flight. */
  #asked = 0;
  /** Queues that gave nothing, with no hint since. */
  readonly #dry = new Set<string>();
  #hints = 0;
  #overlap = false;
  /** Endings that were sent and got no reply, so the store may have them already. */
  readonly #resent = new WeakSet<Ending>();
  #claimInDoubt = false;
  #failures = 0;
  #backingOff = false;
  #turnScheduled = false;
  #state: 'new' | 'running' | 'closed' = 'new';
  readonly #timers = new Map<'backoff' | 'reconsider' | 'rate', () => void>();

  constructor(host: LoopHost) {
    this.#host = host;
  }

  /** The endings that the store has not confirmed. */
  get unsettled(): Ending[] {
    return [...[...this.#inFlight].flat(), ...this.#outbox];
  }

  get isBusy(): boolean {
    return this.#inFlight.size > 0 || this.#outbox.length > 0;
  }

  get isResting(): boolean {
    return !this.#turnScheduled && !this.isBusy;
  }

  /** A claim got no reply, so the store may hold jobs for this worker that it doesn't know of. */
  get inDoubt(): boolean {
    return this.#claimInDoubt;
  }

  start(): void {
    if (this.#state === 'new') this.#state = 'running';
    this.wake();
  }

  settle(ending: Ending): void {
    this.#outbox.push(ending);
    this.#schedule();
  }

  /** Something changed that may let a job start. */
  wake(): void {
    this.#hints++;
    if (this.#dry.size > 0) this.#dry.clear();
    this.#schedule();
  }

  /** Asks the store what this worker holds, before claiming again. */
  doubt(): void {
    this.#claimInDoubt = true;
    this.#schedule();
  }

  /** Tries now, without waiting out a failure. */
  hurry(): void {
    this.#backingOff = false;
    this.#schedule();
  }

  close(): void {
    this.#state = 'closed';
    for (const cancel of this.#timers.values()) cancel();
  }

  /** Waiting for the end of the event loop's turn lets jobs that finish together share one call. */
  #schedule(): void {
    if (this.#turnScheduled) return;
    this.#turnScheduled = true;
    setImmediate(() => {
      this.#turnScheduled = false;
      this.#turn();
    });
  }

  #turn(): void {
    if (this.#state !== 'running' || this.#backingOff) return;
    if (this.#claimInDoubt) {
      if (this.#inFlight.size === 0) void this.#resolveDoubt();
      return;
    }
    while (this.#inFlight.size < (this.#overlap ? 2 : 1)) {
      const plan = this.#plan();
      if (!plan && this.#outbox.length === 0) break;
      void this.#exchange(plan);
    }
    if (this.isBusy) return;
    this.#host.outage.succeeded('claim');
    this.#host.rested();
  }

  #plan(): Plan | undefined {
    const { planner, clock, slots, concurrency, queueCount } = this.#host;
    const free = slots.free - this.#asked;
    if (free <= 0) return undefined;
    const plan = planner.plan(clock.now(), this.#overlap ? Math.min(free, Math.ceil(concurrency / 2)) : free);
    if (plan.tiers.some((tier) => tier.queues.some((queue) => !this.#dry.has(queue)))) return plan;
    if (this.#dry.size < queueCount) this.#after('reconsider', RECONSIDER_MS, () => this.#schedule());
    return undefined;
  }

  async #exchange(plan: Plan | undefined): Promise<void> {
    const endings = this.#outbox;
    const hints = this.#hints;
    this.#outbox = [];
    this.#inFlight.add(endings);
    this.#asked += plan?.slots ?? 0;

    let reply: Exchange;
    try {
      reply = await this.#host.session.exchange(endings, plan);
    } catch (error) {
      if (!(error instanceof StoreError) || error.maybeApplied) {
        for (const ending of endings) this.#resent.add(ending);
        this.#claimInDoubt ||= plan !== undefined;
      }
      this.#outbox = [...endings, ...this.#outbox];
      return this.#backOff(error);
    } finally {
      this.#inFlight.delete(endings);
      this.#asked -= plan?.slots ?? 0;
    }

    this.#failures = 0;
    this.#host.outage.succeeded('claim');
    endings.forEach((ending, index) => {
      const refusal = reply.refused.get(index);
      // A lease that is gone when its ending comes a second time was ended by the first.
      this.#host.settled(ending, refusal === 'lost' && this.#resent.has(ending) ? undefined : refusal);
    });
    if (plan) this.#take(plan, reply, hints);
    this.#schedule();
  }

  #take(plan: Plan, { offers }: Exchange, hintsWhenSent: number): void {
    const { planner, clock, slots } = this.#host;
    const walked = walkOver(plan, offers);
    planner.record(walked, clock.now());
    this.#overlap = this.#host.mayOverlap && isRepeatable(plan, walked);
    if (walked.end === 'dry' && hintsWhenSent === this.#hints) {
      for (const tier of plan.tiers) for (const queue of tier.queues) this.#dry.add(queue);
    }

    let retryInMs = Infinity;
    for (const offer of offers.values()) retryInMs = Math.min(retryInMs, offer.retryInMs ?? Infinity);
    if (retryInMs < Infinity) this.#after('rate', retryInMs, () => this.wake());
    slots.start(inWalkOrder(walked, offers));
  }

  async #resolveDoubt(): Promise<void> {
    const call: Ending[] = [];
    this.#inFlight.add(call);
    try {
      const leases = await this.#host.session.leases();
      const name = ({ lease }: { lease: Lease }): string => `${lease.token} ${lease.key}`;
      const known = new Set([...this.#host.slots.live(), ...this.#outbox].map(name));
      this.#claimInDoubt = false;
      this.#host.orphaned(leases.filter((lease) => !known.has(name({ lease }))));
      this.wake();
    } catch (error) {
      this.#backOff(error);
    } finally {
      this.#inFlight.delete(call);
    }
  }

  #backOff(error: unknown): void {
    if (this.#state === 'closed') return;
    this.#host.outage.failed('claim', error);
    this.#overlap = false;
    this.#backingOff = true;
    this.#after('backoff', retryDelayMs(this.#failures++), () => this.hurry());
  }

  #after(timer: 'backoff' | 'reconsider' | 'rate', ms: number, callback: () => void): void {
    this.#timers.get(timer)?.();
    const clock = timer === 'rate' ? this.#host.clock : systemClock;
    if (this.#state !== 'closed') this.#timers.set(timer, clock.after(ms, callback));
  }
}

/**
 * Two claims in flight get the same list from a strategy. That changes nothing when the list is fixed, or
 * when only one queue has work; and it is worth doing only while there is more work than slots.
 */
function isRepeatable(plan: Plan, walked: Walk): boolean {
  if (walked.end !== 'full' || plan.limits.size > 0 || takenBy(walked).size !== 1) return false;
  const asked = new Set(walked.turns.map((turn) => turn.queue));
  return plan.tiers.every((tier) => !tier.rotate || tier.queues.every((queue) => asked.has(queue)));
}
