import { mustRunAlone } from '../../job/crashes.ts';
import { waitsSinceMs } from '../../job/lineage.ts';
import { expiresAtMsOf, isJunk, type Job, readJob } from '../../job/payload.ts';
import type { Planner } from '../../scheduling/planner.ts';
import type { Lease, Revocation, Session } from '../../store/session.ts';
import { insistOn, need, type Store } from '../../store/store.ts';
import { forkOfThisContext } from '../../support/async-context.ts';
import { ChurningSet } from '../../support/churning-set.ts';
import { FairturnError } from '../../support/errors.ts';
import type { Conditions } from '../conditions.ts';
import type { ActivityMeter } from '../heartbeat/activity-meter.ts';
import type { RunTimes } from '../heartbeat/run-times.ts';
import type { Ending } from './ending.ts';
import { Execution, type ExecutionHost } from './execution.ts';
import { cancelledError } from './run.ts';

interface Parts extends Pick<ExecutionHost, 'config' | 'endings'> {
  readonly services: Pick<
    ExecutionHost,
    'clock' | 'logger' | 'enqueue' | 'enqueueMany' | 'makeChildren' | 'maxJobBytes'
  > & {
    readonly store: Store;
  };
  readonly session: Session;
  readonly planner: Planner;
  readonly meter: ActivityMeter;
  readonly runTimes: RunTimes;
  readonly conditions: Conditions;
  readonly heartbeat: { beat(): Promise<void> };
  readonly loop: { readonly isBusy: boolean; settle(ending: Ending): void; wake(): void };
}

/** How long a job that must run alone holds up the worker, waiting for the others to finish. */
const ISOLATION_WAIT_MS = 30_000;

/** The jobs that a worker is running. */
export class Slots {
  readonly executions = new ChurningSet<Execution>();
  readonly #parts: Parts;
  readonly #host: ExecutionHost;
  readonly #fork = forkOfThisContext();
  #open = true;
  #suspect: Execution | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#host = {
      ...parts.services,
      config: parts.config,
      endings: parts.endings,
      settle: (ending) => parts.loop.settle(ending),
      progress: (lease, json) => this.#reportProgress(lease, json),
      allowHold: () => insistOn(parts.services.store, 'holds', 'a snooze with a hold'),
      journalsFor: (what) => need(parts.services.store, 'journals', what),
      checkLeases: () => parts.heartbeat.beat(),
      release: (execution) => this.#release(execution),
    };
  }

  get free(): number {
    return this.#open && !this.#isolating ? this.#host.config.concurrency - this.executions.size : 0;
  }

  /** Only until the attempt ends: a handler that outlives its timeout must not hold up every slot. */
  get #isolating(): boolean {
    return this.#suspect?.ended === false;
  }

  /** The attempts that have not ended. */
  live(): Execution[] {
    return [...this.executions].filter((execution) => !execution.ended);
  }

  /** From now on, whatever a claim brings is handed back. */
  close(): void {
    this.#open = false;
  }

  /** For slots that are closed. */
  tellOfStop(): void {
    const reason = new FairturnError('WORKER_STOPPED', 'The worker is stopping.');
    for (const execution of this.executions) execution.tellOfStop(reason);
  }

  /** `leases` are in run order. */
  start(leases: readonly Lease[]): void {
    const nowMs = this.#host.clock.now();
    const executions: Execution[] = [];
    for (const lease of leases) {
      const job = this.#runnable(lease, nowMs);
      if (job) executions.push(new Execution(lease, job, this.#host, nowMs));
      else this.#freed(lease.queue, 0);
    }
    if (!this.#open || this.#isolating) return this.#turnAway(executions);

    const suspect = executions.find((execution) => mustRunAlone(execution.job));
    if (suspect) {
      this.#turnAway(executions.filter((execution) => execution !== suspect));
      void this.#runAlone(suspect);
      return;
    }
    // All are seated before any runs, because a handler may stop the worker.
    for (const execution of executions) this.#seat(execution);
    for (const execution of executions) void this.#fork(() => execution.start());
  }

  revoke(execution: Execution, why: Revocation): void {
    if (execution.ended) return;
    const { job } = execution;
    if (why === 'cancelled') {
      return execution.cutShort(
        cancelledError(),
        this.#host.endings.dropped(execution, 'cancelled', !execution.hasBegun),
      );
    }
    const reason = new FairturnError(
      'LEASE_LOST',
      'This worker was taken for dead, and the job was given to another.',
    );
    this.#host.logger.warn({ id: job.id, job: job.name }, reason.message);
    execution.cutShort(reason);
  }

  /** Aborts what still runs and hands it back, the latest first so that the earliest ends up in front. */
  abandon(): Execution[] {
    const reason = new FairturnError('WORKER_STOPPED', 'The worker stopped before the job finished.');
    const { endings } = this.#host;
    const unfinished = this.live();
    for (const execution of unfinished.toReversed()) {
      const { lease, job, hasBegun } = execution;
      execution.cutShort(reason, hasBegun ? endings.handedBack(execution) : endings.turnedAway(lease, job));
    }
    return unfinished;
  }

  /** Settles a lease whose job is not to run at all. */
  #runnable(lease: Lease, nowMs: number): Job | undefined {
    const { endings, settle } = this.#host;
    const job = readJob(lease.payload, lease.queue);
    if (isJunk(job)) settle(endings.unreadable(lease, job));
    else if ((expiresAtMsOf(job) ?? nowMs) < nowMs) settle(endings.dropped({ lease, job }, 'expired'));
    else return job;
    return undefined;
  }

  #turnAway(executions: readonly Execution[]): void {
    for (const { lease, job } of executions.toReversed()) {
      this.#host.settle(this.#host.endings.turnedAway(lease, job));
      this.#freed(lease.queue, 0);
    }
  }

  #seat(execution: Execution): void {
    const { job, startedAtMs } = execution;
    this.executions.add(execution);
    this.#parts.meter.started(job.queue, startedAtMs - (waitsSinceMs(job) ?? startedAtMs));
  }

  async #runAlone(suspect: Execution): Promise<void> {
    this.#suspect = suspect;
    this.#seat(suspect);
    if (!(await this.#isolate(suspect)) && this.#suspect === suspect) this.#suspect = undefined;
    await this.#fork(() => suspect.start());
  }

  #release(execution: Execution): void {
    this.executions.delete(execution);
    if (this.#suspect === execution) this.#suspect = undefined;
    const { job, startedAtMs } = execution;
    const nowMs = this.#host.clock.now();
    if (execution.didWork)
      this.#parts.runTimes.ran(job.queue, job.tenant, Math.max(0, nowMs - startedAtMs), nowMs);
    this.#freed(job.queue, nowMs - startedAtMs, nowMs);
  }

  /** A lease no longer takes up a slot. */
  #freed(queue: string, ranMs: number, nowMs = this.#host.clock.now()): void {
    const { planner, loop, conditions } = this.#parts;
    planner.finished(queue, ranMs, nowMs);
    loop.wake();
    conditions.changed();
  }

  async #reportProgress(lease: Lease, progress: string): Promise<void> {
    const { services, session } = this.#parts;
    insistOn(services.store, 'progress', 'progress');
    // Progress is not worth failing a job for, and the heartbeat reports an outage.
    await session.note?.(lease, { progress }).catch(() => {});
  }

  /** Resolves once `suspect` is the only job here. False if that can't be had. */
  async #isolate(suspect: Execution): Promise<boolean> {
    const { session, loop, conditions } = this.#parts;
    const isAlone = (): boolean => this.executions.size === 1 && !loop.isBusy;
    await conditions.within(ISOLATION_WAIT_MS, () => suspect.ended || isAlone());
    const isolated = !suspect.ended && isAlone();
    // A note that fails may have arrived all the same, so the job stays alone either way.
    if (isolated) await session.note?.(suspect.lease, { alone: true }).catch(() => {});
    else loop.wake();
    return isolated;
  }
}
