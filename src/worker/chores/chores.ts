import { setMaxListeners } from 'node:events';
import type { Session, Upkeep } from '../../store/session.ts';
import { need, type Store } from '../../store/store.ts';
import type { Clock } from '../../support/clock.ts';
import type { Logger } from '../../support/logger.ts';
import { oneAtATime, repeat, retryDelayMs, sleep } from '../../support/waiting.ts';
import type { HistoryMeter } from '../heartbeat/history-meter.ts';
import type { WorkerConfig } from '../options.ts';
import type { Outage } from '../outage.ts';
import type { Endings } from '../running/ending.ts';
import { Backlog, type Stepper } from './backlog.ts';
import { ErrandChore } from './errand-chore.ts';
import { LedChore } from './led-chore.ts';
import { MissingJobs } from './missing-jobs.ts';
import { promotion } from './promotion.ts';
import { Recovery } from './recovery.ts';
import { StoredTicks } from './stored-ticks.ts';
import { Ticker } from './ticker.ts';

interface Parts {
  readonly config: WorkerConfig;
  readonly services: { readonly store: Store; readonly clock: Clock; readonly logger: Logger };
  readonly identity: { readonly id: string };
  readonly session: Session;
  readonly outage: Outage;
  readonly endings: Endings;
  readonly history: HistoryMeter;
}

const INTERVAL_MS = 1000;
const HEAD_START_MS = 100;

/** What a worker does at intervals, besides running jobs. */
export class Chores {
  readonly #parts: Parts;
  readonly #stopping = new AbortController();
  readonly #chores: (() => Promise<unknown>)[] = [];
  /** What falls due, by name. Both are empty on a store that enqueues that by itself. */
  readonly #backlogs = new Map<string, Backlog>();
  readonly #others = new Map<string, () => Promise<unknown>>();
  /** Not among the backlogs, since no job waits for one. */
  #errands: { readonly chore: ErrandChore; readonly backlog: Backlog } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    setMaxListeners(0, this.signal);
    if (parts.session.upkeep) this.#plan(parts.session.upkeep);
  }

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Whether jobs are due that have yet to reach their queues, or an errand is under way. */
  get isBehind(): boolean {
    return [...this.#backlogs.values(), this.#errands?.backlog].some((backlog) => backlog?.isBehind);
  }

  /** For before the first claim, so that what is due competes with what waits. A long backlog doesn't hold that up. */
  async enqueueWhatIsDue(): Promise<void> {
    for (const backlog of this.#backlogs.values()) await backlog.begin(HEAD_START_MS);
  }

  start(): void {
    for (const [name, backlog] of this.#backlogs) this.every(name, INTERVAL_MS, () => backlog.clear());
    for (const [name, chore] of this.#others) this.every(name, INTERVAL_MS, chore);
  }

  /** A job falls due at this time. */
  expect(atMs: number): void {
    this.#backlogs.get('promotion')?.expect(atMs);
  }

  /** An ending has left an errand. If this fails, the next regular look says so. */
  expectErrand(): void {
    this.#errands?.chore.expect();
    this.finishErrands().catch(() => {});
  }

  async finishErrands(): Promise<void> {
    if (this.#errands?.backlog.isBehind) await this.#errands.backlog.clear();
  }

  stop(): void {
    this.#stopping.abort();
  }

  /** Runs `chore` until the worker stops. A failure counts towards an outage, and is tried again soon. */
  every(name: string, intervalMs: number, chore: () => Promise<unknown>): void {
    const { outage } = this.#parts;
    let failures = 0;
    const run = oneAtATime(async () => this.signal.aborted || chore());
    this.#chores.push(run);
    void repeat(async () => {
      const reportFailure = outage.trying(name);
      try {
        await run();
        outage.succeeded(name);
        failures = 0;
        return intervalMs;
      } catch (error) {
        if (!this.signal.aborted) reportFailure(error);
        return retryDelayMs(++failures);
      }
    }, this.signal);
  }

  /** Does every chore once more. A run that is under way ends first, or this one might take its work for done. */
  async catchUp(): Promise<void> {
    for (const chore of this.#chores) await chore();
  }

  #plan(upkeep: Upkeep): void {
    const { config, services, session, endings, history, identity } = this.#parts;
    const { clock, logger } = services;
    const backlog = (name: string, stepper: Stepper): unknown =>
      this.#backlogs.set(name, new Backlog(stepper, clock, this.signal));
    if (config.schedules.length > 0) {
      const ticker = new Ticker(config.schedules, { clock, upkeep });
      backlog('ticks', ticker);
      this.#others.set('unused schedules', () => ticker.forgetUnused());
    }
    const storedTicks = new StoredTicks(upkeep, logger);
    backlog('stored ticks', new LedChore(storedTicks, upkeep, clock));
    backlog('promotion', new LedChore(promotion(upkeep), upkeep, clock));

    const host = { session, endings, history, logger, workerId: identity.id, leaseMs: config.leaseMs };
    const recovery = new Recovery(host, upkeep, INTERVAL_MS);
    const missingJobs = new MissingJobs(upkeep, need(services.store, 'journals', 'flows'), logger);
    const chore = new ErrandChore(services, upkeep, this.signal);
    const errands = new Backlog(chore, clock, this.signal);
    this.#errands = { chore, backlog: errands };
    this.#others
      .set('recovery', () => recovery.look())
      .set('stored schedules', () => storedTicks.review(clock.now()))
      .set('missing jobs', () => missingJobs.look(clock.now()))
      .set('errands', () => errands.clear())
      .set('sweep', () => this.#sweep(upkeep));
  }

  /** No job waits for this, so it rests for as long as it works. */
  async #sweep(upkeep: Upkeep): Promise<void> {
    for (
      let fromMs = performance.now();
      !this.signal.aborted && (await upkeep.sweep());
      fromMs = performance.now()
    )
      await sleep(performance.now() - fromMs, this.signal);
  }
}
