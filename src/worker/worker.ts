import { setImmediate as nextTurn } from 'node:timers/promises';
import { systemClock } from '../support/clock.ts';
import { count } from '../support/describe.ts';
import type { Duration } from '../support/duration.ts';
import { hasCode } from '../support/errors.ts';
import { checked, duration, options, refuseOptions } from '../support/options.ts';
import { deferred, retryDelayMs, sleep, within } from '../support/waiting.ts';
import { Engine, type WorkerServices } from './engine.ts';
import type { EventName, Listener } from './events.ts';
import { LeaseKeeper } from './heartbeat/lease-keeper.ts';
import type { WorkerConfig } from './options.ts';
import { POLL_MS } from './claiming/rhythm.ts';
import { type StopReport, shutDown } from './shutdown.ts';

export interface WorkerStatus {
  state: 'running' | 'quiet' | 'stopping' | 'stopped';
  concurrency: number;
  /** Slots in use. */
  busy: number;
  /** False from a failed call to the store until the calls succeed again. */
  storeReachable: boolean;
}

/** `work` waits this long for a first answer, so that a mistake rejects it and an outage doesn't hold it up. */
const FIRST_ANSWER_MS = 2000;
const EMPTY_CHECK_MS = 50;

const stopOptions = options({ timeout: duration().optional() });

/** A running worker, from `client.work`. */
export class Worker implements AsyncDisposable {
  /** As listed by `client.workers()`. */
  readonly id: string;
  /** Resolves when the worker has stopped, for whatever reason. It never rejects. */
  readonly stopped: Promise<StopReport>;
  readonly #config: WorkerConfig;
  readonly #services: WorkerServices;
  readonly #engine: Engine;
  readonly #finished = deferred<StopReport>();
  readonly #outOfTime = new AbortController();
  #keeper: LeaseKeeper | undefined;
  #state: WorkerStatus['state'] = 'running';
  #checkingEmpty = false;
  /** `start` waits for this only for a while. */
  #firstTry: Promise<unknown> | undefined;

  /** @internal */
  constructor(config: WorkerConfig, services: WorkerServices) {
    this.#config = config;
    this.#services = services;
    this.#engine = new Engine(config, services, {
      isQuiet: () => this.#state !== 'running',
      isStopping: () => this.#state === 'stopping',
      obey: (command) => (command === 'quiet' ? this.quiet() : void this.stop()),
      idle: () => void this.#stopIfEmpty(),
    });
    this.id = this.#engine.identity.id;
    this.stopped = this.#finished.promise;
  }

  /** @internal */
  async start(): Promise<void> {
    const { store, logger } = this.#services;
    const { strategy, concurrency, queues } = this.#engine.identity;
    const firstTry = (this.#firstTry = this.#prepare());
    try {
      await within(FIRST_ANSWER_MS, firstTry);
    } catch (error) {
      if (!hasCode(error, 'STORE_UNAVAILABLE') && !hasCode(error, 'STORE_FULL')) {
        await this.stop({ timeout: 0 });
        throw error;
      }
    }
    const names = queues.map((queue) => queue.name).join(', ');
    logger.info({}, `Working on ${store.url}: ${names}, by ${strategy}, with ${count(concurrency, 'slot')}.`);
    void this.#run(firstTry);
  }

  /** @internal For metrics and the CLI. */
  get engine(): Engine {
    return this.#engine;
  }

  on<Name extends EventName>(event: Name, listener: Listener<Name>): this {
    this.#engine.events.on(event, listener);
    return this;
  }

  off<Name extends EventName>(event: Name, listener: Listener<Name>): this {
    this.#engine.events.off(event, listener);
    return this;
  }

  status(): WorkerStatus {
    const { slots, outage } = this.#engine;
    const { concurrency } = this.#config;
    return { state: this.#state, concurrency, busy: slots.executions.size, storeReachable: !outage.ongoing };
  }

  /** Takes no more jobs, for good. Those that are running go on. */
  quiet(): void {
    refuseOptions('quiet', arguments[0]);
    if (this.#state === 'running') this.#state = 'quiet';
    this.#engine.slots.close();
  }

  /**
   * Takes no more jobs and waits up to `timeout` for those that run. It then aborts their signals and puts
   * them back at the front of their rank, with no attempt used. A second call can only shorten the wait.
   */
  async stop(options: { timeout?: Duration | undefined } = {}): Promise<StopReport> {
    const timeoutMs = checked(stopOptions, options, 'stop').timeout ?? this.#config.stopTimeoutMs;
    const cancelDeadline = systemClock.after(timeoutMs, () => this.#outOfTime.abort());
    if (this.#state === 'running' || this.#state === 'quiet') void this.#shutDown();
    return this.stopped.finally(cancelDeadline);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  /**
   * @internal For the testing kit, whose clock jumps. Does every chore, then resolves when no more jobs can
   * start, and with `attempts` when every attempt has ended too.
   */
  async catchUp({ attempts = false } = {}): Promise<void> {
    const { chores, loop, slots, conditions } = this.#engine;
    await Promise.allSettled([this.#firstTry]);
    // The first turn of the event loop is the one in which a new worker starts its chores.
    await nextTurn();
    await chores.catchUp();
    loop.wake();
    const isSettled = (): boolean => loop.isResting && !(attempts && slots.live().length > 0);
    await conditions.until(isSettled, chores.signal);
    await chores.finishErrands();
  }

  async #prepare(): Promise<void> {
    const { chores, heartbeat } = this.#engine;
    await heartbeat.beat();
    await this.#services.prepare();
    await chores.enqueueWhatIsDue();
  }

  async #run(firstTry: Promise<void>): Promise<void> {
    const { chores, heartbeat, loop, outage } = this.#engine;
    const { signal } = chores;
    for (let attempt = firstTry, failures = 0; !signal.aborted; attempt = this.#prepare()) {
      const reportFailure = outage.trying('start');
      const failure = await attempt.then(
        () => undefined,
        (error: unknown) => ({ error }),
      );
      if (!failure) break;
      // A turn of the event loop first, so that the caller can add its listeners.
      await sleep(0, signal);
      if (!signal.aborted) reportFailure(failure.error);
      await sleep(retryDelayMs(failures++), signal);
      if (signal.aborted) return;
    }
    if (signal.aborted) return;
    outage.succeeded('start');

    const { store, logger } = this.#services;
    const { leaseMs, maxBlockMs } = this.#config;
    const keeper = new LeaseKeeper(store, { workerId: this.id, leaseMs, maxBlockMs }, logger);
    this.#keeper = keeper;
    chores.every('pulse', heartbeat.everyMs, async () => keeper.pulse());
    chores.every('poll', POLL_MS, async () => loop.wake());
    chores.every('heartbeat', heartbeat.everyMs, () => heartbeat.beat());
    chores.start();
    loop.start();
  }

  async #stopIfEmpty(): Promise<void> {
    if (!this.#config.untilEmpty || this.#checkingEmpty || this.#state !== 'running') return;
    const { session, chores, loop, slots } = this.#engine;
    this.#checkingEmpty = true;
    // The heartbeat reports a failure, and until it is over the queues can't be called empty.
    const remaining = chores.isBehind ? Infinity : await session.remaining().catch(() => Infinity);
    if (remaining === 0 && slots.executions.size === 0 && !loop.isBusy) return void this.stop();
    await sleep(EMPTY_CHECK_MS, chores.signal);
    this.#checkingEmpty = false;
    loop.wake();
  }

  async #shutDown(): Promise<void> {
    this.quiet();
    this.#state = 'stopping';
    const report = await shutDown(this.#engine, this.#outOfTime.signal);
    this.#keeper?.close();
    this.#state = 'stopped';
    if (report.unconfirmed.length > 0) {
      const jobs = count(report.unconfirmed.length, 'job');
      const message = `Stopped with ${jobs} that could not be handed back or settled. They return when the lease lapses.`;
      this.#services.logger.warn({ ids: report.unconfirmed }, message);
    }
    this.#finished.resolve(report);
  }
}
