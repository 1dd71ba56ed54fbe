// The hot path. Whenever jobs finish or a hint arrives, one call to the store settles what finished and
// claims for the slots that are free. When every queue has come back empty, the loop makes no more calls.
import { setImmediate } from 'node:timers';
import { comesBack } from '../../job/destination.ts';
import { errandIn } from '../../job/errand.ts';
import { isJunk } from '../../job/payload.ts';
import type { Planner } from '../../scheduling/planner.ts';
import { type Plan, takenBy, type Walk } from '../../scheduling/walk.ts';
import { CALL_LIMITS } from '../../store/limits.ts';
import type { Exchange, LeaseName, Refusal, Session } from '../../store/session.ts';
import type { Store } from '../../store/store.ts';
import { forkOfThisContext } from '../../support/async-context.ts';
import { endOfBatch } from '../../support/batches.ts';
import { ChurningSet } from '../../support/churning-set.ts';
import { type Clock, systemClock } from '../../support/clock.ts';
import { StoreError } from '../../support/errors.ts';
import type { Logger } from '../../support/logger.ts';
import { retryDelayMs } from '../../support/waiting.ts';
import { Alarm } from '../alarm.ts';
import type { Conditions } from '../conditions.ts';
import type { ActivityMeter } from '../heartbeat/activity-meter.ts';
import type { HistoryMeter } from '../heartbeat/history-meter.ts';
import type { RunTimes } from '../heartbeat/run-times.ts';
import type { WorkerConfig } from '../options.ts';
import type { Outage, ReportFailure } from '../outage.ts';
import { bytesOf, type Ending, type Endings } from '../running/ending.ts';
import type { Slots } from '../running/slots.ts';
import { inWalkOrder, walkOver } from './offers.ts';
import { RECONSIDER_MS } from './rhythm.ts';

interface Parts {
  readonly config: WorkerConfig;
  readonly services: { readonly store: Store; readonly clock: Clock; readonly logger: Logger };
  readonly session: Session;
  readonly planner: Planner;
  readonly slots: Slots;
  readonly endings: Endings;
  readonly meter: ActivityMeter;
  readonly history: HistoryMeter;
  readonly runTimes: RunTimes;
  readonly outage: Outage;
  readonly conditions: Conditions;
  readonly chores: { expect(atMs: number): void; expectErrand(): void };
  readonly owner: { idle(): void };
}

/** With fewer slots, half of them are too few to be worth a call. */
const OVERLAP_FROM_SLOTS = 8;

export class ClaimLoop {
  readonly #parts: Parts;
  /** Whether a second call may be in flight, so that this process and a server work at the same time. */
  readonly #mayOverlap: boolean;
  readonly #fork = forkOfThisContext();
  #outbox: Ending[] = [];
  readonly #inFlight = new ChurningSet<readonly Ending[]>();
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
  #stepScheduled = false;
  #state: 'new' | 'running' | 'closed' = 'new';
  readonly #timers = new Map<'backoff' | 'reconsider', () => void>();
  readonly #closing = new AbortController();
  /** For when a queue that is held has said to ask again. */
  readonly #retry: Alarm;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#retry = new Alarm(parts.services.clock, this.#closing.signal, async () => this.wake());
    const { remote, mayReorder } = parts.services.store;
    this.#mayOverlap = remote && !mayReorder && parts.config.concurrency >= OVERLAP_FROM_SLOTS;
  }

  /** The endings that the store has not confirmed. */
  get unsettled(): Ending[] {
    return [...[...this.#inFlight].flat(), ...this.#outbox];
  }

  get isBusy(): boolean {
    return this.#inFlight.size > 0 || this.#outbox.length > 0;
  }

  get isResting(): boolean {
    return !this.#stepScheduled && !this.isBusy;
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
    this.#closing.abort();
    for (const cancel of this.#timers.values()) cancel();
  }

  /** Waiting for the end of the event loop's turn lets jobs that finish together share one call. */
  #schedule(): void {
    if (this.#stepScheduled) return;
    this.#stepScheduled = true;
    setImmediate(() => {
      this.#stepScheduled = false;
      // Otherwise listeners and strategies would run in the context of whoever woke the worker.
      this.#fork(() => this.#step());
    });
  }

  #step(): void {
    if (this.#state !== 'running' || this.#backingOff) return;
    if (this.#claimInDoubt) {
      if (this.#inFlight.size === 0) void this.#resolveDoubt();
      return;
    }
    while (this.#inFlight.size < (this.#overlap ? 2 : 1)) {
      const endings = this.#outbox.splice(0, endOfBatch(this.#outbox, 0, CALL_LIMITS, bytesOf));
      // A job that is still to be handed back comes before those that a claim would bring.
      const plan = this.#outbox.length === 0 ? this.#plan() : undefined;
      if (!plan && endings.length === 0) break;
      void this.#exchange(endings, plan);
    }
    if (this.isBusy) return;
    const { outage, conditions, slots, owner } = this.#parts;
    outage.succeeded('claim');
    conditions.changed();
    if (slots.executions.size === 0) owner.idle();
  }

  #plan(): Plan | undefined {
    const { planner, services, slots, config } = this.#parts;
    const { concurrency, queues } = config;
    const free = slots.free - this.#asked;
    if (free <= 0) return undefined;
    const plan = planner.plan(
      services.clock.now(),
      this.#overlap ? Math.min(free, Math.ceil(concurrency / 2)) : free,
    );
    if (plan.tiers.some((tier) => tier.queues.some((queue) => !this.#dry.has(queue))))
      return plan.slots > CALL_LIMITS.jobs ? { ...plan, slots: CALL_LIMITS.jobs } : plan;
    if (this.#dry.size < queues.length) this.#after('reconsider', RECONSIDER_MS, () => this.#schedule());
    return undefined;
  }

  async #exchange(endings: readonly Ending[], plan: Plan | undefined): Promise<void> {
    const { services, runTimes, outage } = this.#parts;
    const reportFailure = outage.trying('claim');
    const [hints, sentAtMs] = [this.#hints, services.clock.now()];
    this.#inFlight.add(endings);
    this.#asked += plan?.slots ?? 0;

    let reply: Exchange;
    try {
      reply = await this.#parts.session.exchange(endings, plan);
    } catch (error) {
      if (!(error instanceof StoreError) || error.maybeApplied) {
        for (const ending of endings) this.#resent.add(ending);
        this.#claimInDoubt ||= plan !== undefined;
      }
      this.#outbox = [...endings, ...this.#outbox];
      return this.#backOff(error, reportFailure);
    } finally {
      this.#inFlight.delete(endings);
      this.#asked -= plan?.slots ?? 0;
    }

    runTimes.exchanged(Math.max(0, services.clock.now() - sentAtMs));
    this.#failures = 0;
    outage.succeeded('claim');
    endings.forEach((ending, index) => {
      const refusal = reply.refused.get(index);
      // A lease that is gone when its ending comes a second time was ended by the first.
      this.#settled(ending, refusal === 'lost' && this.#resent.has(ending) ? undefined : refusal);
    });
    if (plan) this.#take(plan, reply, hints);
    this.#schedule();
  }

  #settled(ending: Ending, refusal: Refusal | undefined): void {
    const { endings, services, meter, history, chores } = this.#parts;
    const { lease, job, run, event, destination, hold, unstarted } = ending;
    if (refusal === 'later') return this.settle(ending);
    if (refusal === 'cancelled' && !isJunk(job))
      return this.settle(endings.dropped({ lease, job, run }, 'cancelled', unstarted));
    if (refusal === 'plain' && hold && !isJunk(job))
      return this.settle(endings.unheld({ lease, job, run }, hold));
    if (refusal) {
      const message = "This worker lost the job's lease before it finished, so its outcome is discarded.";
      return services.logger.warn({ id: job.id, queue: lease.queue }, message);
    }
    if (event === 'completed' || event === 'failed') meter.finished(lease.queue, event === 'failed');
    history.count(ending);
    if (comesBack(destination) && 'atMs' in destination && destination.atMs) chores.expect(destination.atMs);
    if (destination.effects?.some(errandIn)) chores.expectErrand();
    endings.announce(ending);
  }

  #take(plan: Plan, { offers }: Exchange, hintsWhenSent: number): void {
    const { planner, services, slots } = this.#parts;
    const walked = walkOver(plan, offers);
    planner.record(walked, services.clock.now());
    this.#overlap = this.#mayOverlap && isRepeatable(plan, walked);
    if (walked.end === 'dry' && hintsWhenSent === this.#hints) {
      for (const tier of plan.tiers) for (const queue of tier.queues) this.#dry.add(queue);
    }

    let retryInMs = Infinity;
    for (const offer of offers.values()) retryInMs = Math.min(retryInMs, offer.retryInMs ?? Infinity);
    this.#retry.set(services.clock.now() + retryInMs);
    slots.start(inWalkOrder(walked, offers));
  }

  async #resolveDoubt(): Promise<void> {
    const call: Ending[] = [];
    this.#inFlight.add(call);
    const reportFailure = this.#parts.outage.trying('claim');
    try {
      const { session, slots, endings } = this.#parts;
      const nameOf = ({ token, key }: LeaseName): string => `${token} ${key}`;
      const known = new Set([...slots.live(), ...this.#outbox].map(({ lease }) => nameOf(lease)));
      const orphans = await session.unknownLeases((lease) => known.has(nameOf(lease)));
      this.#claimInDoubt = false;
      for (const lease of orphans) this.settle(endings.turnedAway(lease));
      this.wake();
    } catch (error) {
      this.#backOff(error, reportFailure);
    } finally {
      this.#inFlight.delete(call);
    }
  }

  #backOff(error: unknown, reportFailure: ReportFailure): void {
    if (this.#state === 'closed') return;
    reportFailure(error);
    this.#overlap = false;
    this.#backingOff = true;
    this.#after('backoff', retryDelayMs(this.#failures++), () => this.hurry());
  }

  #after(timer: 'backoff' | 'reconsider', ms: number, callback: () => void): void {
    this.#timers.get(timer)?.();
    if (this.#state !== 'closed') this.#timers.set(timer, systemClock.after(ms, callback));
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
