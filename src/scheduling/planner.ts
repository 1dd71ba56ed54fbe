import { describe, toError } from '../support/describe.ts';
import { FairturnError } from '../support/errors.ts';
import type { Strategy, StrategyFactory } from './strategy.ts';
import type { Plan, SlotLimit, Tier, Walk } from './walk.ts';

export interface ServedQueue {
  readonly name: string;
  readonly weight: number;
  readonly tier: number;
  readonly reservedSlots: number;
  readonly maxSlots: number | undefined;
}

export interface PlannerConfig {
  readonly queues: readonly ServedQueue[];
  readonly strategy: StrategyFactory;
  readonly delayMs: number;
  /** Hears of a strategy that throws or names a stranger, once for each kind of fault. */
  readonly onFault: (error: Error) => void;
}

interface TierState {
  readonly strategy: Strategy;
  readonly names: ReadonlySet<string>;
}

const NO_LIMITS: ReadonlyMap<string, SlotLimit> = new Map();
const MOST_FAULTS_REPORTED = 100;

/** One worker's choice between queues: a strategy for each tier, and the slots that each queue may use. */
export class Planner {
  readonly #tiers: readonly TierState[];
  readonly #strategyOf = new Map<string, Strategy>();
  readonly #limited: readonly ServedQueue[];
  readonly #held = new Map<string, number>();
  readonly #onFault: (error: Error) => void;
  readonly #faults = new Set<string>();

  constructor({ queues, strategy: create, delayMs, onFault }: PlannerConfig) {
    this.#onFault = onFault;
    this.#limited = queues.filter((queue) => queue.reservedSlots > 0 || queue.maxSlots !== undefined);
    const levels = [...new Set(queues.map((queue) => queue.tier))].sort((a, b) => b - a);
    this.#tiers = levels.map((level) => {
      const members = queues
        .filter((queue) => queue.tier === level)
        .map(({ name, weight }) => ({ name, weight }));
      const strategy = create({ queues: members, delayMs });
      if (typeof strategy?.next !== 'function') {
        throw new FairturnError('INVALID_OPTION', 'strategy must return an object with a next(now) method.');
      }
      for (const { name } of members) this.#strategyOf.set(name, strategy);
      return { strategy, names: new Set(members.map(({ name }) => name)) };
    });
  }

  plan(now: number, slots: number): Plan {
    const tiers = this.#tiers.map((tier) => this.#listOf(tier, now, slots));
    if (this.#limited.length === 0) return { slots, shared: slots, limits: NO_LIMITS, tiers };

    const limits = new Map<string, SlotLimit>();
    let shared = slots;
    for (const { name, reservedSlots, maxSlots } of this.#limited) {
      const held = this.#held.get(name) ?? 0;
      const reserved = Math.max(0, reservedSlots - held);
      limits.set(name, { reserved, most: maxSlots === undefined ? slots : Math.max(0, maxSlots - held) });
      shared -= reserved;
    }
    return { slots, shared: Math.max(0, shared), limits, tiers };
  }

  /** Tells the strategies how a walk went. Each job that it took holds a slot until `finished`. */
  record({ turns, end }: Walk, now: number): void {
    // A walk that was cut short starts again from the top, so the queues that it only passed are not reported yet.
    const reported =
      end === 'unready' ? turns.slice(0, turns.findLastIndex((turn) => turn.count > 0) + 1) : turns;
    for (const { queue, count, held } of reported) {
      this.#hold(queue, count);
      try {
        this.#watch('found', this.#strategyOf.get(queue)?.found?.(queue, count, now, held));
      } catch (thrown) {
        this.#threw('found', thrown);
      }
    }
  }

  finished(queue: string, ranMs: number, now: number): void {
    this.#hold(queue, -1);
    try {
      this.#watch('finished', this.#strategyOf.get(queue)?.finished?.(queue, ranMs, now));
    } catch (thrown) {
      this.#threw('finished', thrown);
    }
  }

  #hold(queue: string, slots: number): void {
    if (this.#limited.length > 0) this.#held.set(queue, (this.#held.get(queue) ?? 0) + slots);
  }

  #listOf({ strategy, names }: TierState, now: number, slots: number): Tier {
    try {
      const listed: unknown = strategy.next(now, slots);
      this.#watch('next', listed);
      if (!Array.isArray(listed))
        throw new TypeError('it must return an array of queue names, and not a promise of one');
      const queues = listed.filter((name: string) => {
        if (names.has(name)) return true;
        // One list may serve for every tier, so a queue of another tier is no stranger.
        if (!this.#strategyOf.has(name))
          this.#fault(`The strategy named the queue ${describe(name)}, which this worker doesn't serve.`);
        return false;
      });
      return { queues, rotate: strategy.rotate === true };
    } catch (thrown) {
      this.#threw('next', thrown);
      return { queues: [...names], rotate: true };
    }
  }

  /** An async method fails by rejecting, which would end the process if nobody heard it. */
  #watch(method: string, returned: unknown): void {
    if (returned instanceof Promise) returned.catch((thrown: unknown) => this.#threw(method, thrown));
  }

  #threw(method: string, thrown: unknown): void {
    const cause = toError(thrown);
    const meanwhile = method === 'next' ? ' While it does, its queues take equal turns.' : '';
    this.#fault(`The strategy's ${method}() failed: ${cause.message}.${meanwhile}`, cause);
  }

  #fault(message: string, cause?: Error): void {
    if (this.#faults.has(message) || this.#faults.size >= MOST_FAULTS_REPORTED) return;
    this.#faults.add(message);
    this.#onFault(new FairturnError('CALLBACK_FAILED', message, { cause }));
  }
}
