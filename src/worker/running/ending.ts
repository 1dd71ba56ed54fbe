// Each way in which a lease can end, as a settlement for the store and the event that follows it.
import { flowInvalid } from '../../flow/attempt.ts';
import type { Suspension, Summary } from '../../flow/flow.ts';
import { afterCrash } from '../../job/crashes.ts';
import {
  buried,
  type Destination,
  ended,
  handedBack,
  inFront,
  keepMsOf,
  putOff,
  suspended,
} from '../../job/destination.ts';
import { bytesOfEffects, type Effect } from '../../job/effect.ts';
import { errandIn } from '../../job/errand.ts';
import { afterFailure, defaultBackoffMs } from '../../job/failure.ts';
import { type JobInfo, jobInfo } from '../../job/info.ts';
import { DEEPEST_JOB, exactJson } from '../../job/json.ts';
import { parentIdOf } from '../../job/lineage.ts';
import { edited, isJunk, type Job, type Junk, readJob } from '../../job/payload.ts';
import type { Hold, LapsedLease, Lease, Settlement } from '../../store/session.ts';
import type { Clock } from '../../support/clock.ts';
import { describe, toError } from '../../support/describe.ts';
import { parseDuration } from '../../support/duration.ts';
import { errorMessage, errorName } from '../../support/error-text.ts';
import { FairturnError, PermanentError } from '../../support/errors.ts';
import type { Logger } from '../../support/logger.ts';
import type { Events } from '../events.ts';
import type { WorkerConfig } from '../options.ts';
import { type Snooze, untilMsOf } from './snooze.ts';

/** A leased job that could be read. */
export interface Claimed {
  readonly lease: Lease;
  readonly job: Job;
}

export interface Ending extends Settlement {
  readonly job: Job | Junk;
  readonly event?: 'completed' | 'failed' | 'dead' | 'cancelled' | 'expired';
  readonly result?: unknown;
  readonly error?: Error;
}

/** About how many bytes settling it moves. */
export function bytesOf({ lease, destination }: Ending): number {
  const written = destination.to === 'gone' ? destination.kept?.result : destination.job?.payload;
  return lease.payload.length + (written?.length ?? 0) + bytesOfEffects(destination.effects);
}

interface Surroundings {
  readonly config: WorkerConfig;
  readonly clock: Clock;
  readonly events: Events;
  readonly logger: Logger;
  readonly maxJobBytes: number;
}

export class Endings {
  readonly #around: Surroundings;
  readonly #warned = new Set<string>();

  constructor(around: Surroundings) {
    this.#around = around;
  }

  completed(claimed: Claimed, result: unknown, flow?: Summary): Ending {
    const { lease } = claimed;
    const keepMs = this.#keepMs(claimed.job);
    const job =
      keepMs && flow ? edited(claimed.job, { fairturn_steps: JSON.stringify(flow.steps) }) : claimed.job;
    const isChild = parentIdOf(job) !== undefined;
    let resultText: string | undefined;
    try {
      const limits = { bytes: this.#around.maxJobBytes, depth: DEEPEST_JOB };
      if ((keepMs || isChild) && result !== undefined) resultText = exactJson(result, 'result', limits);
    } catch (thrown) {
      // The work is done, so running it again would do it twice.
      const { message } = toError(thrown);
      const why = `${job.name} finished, but its result can't be ${isChild ? 'given to its parent' : 'kept'}: ${message}`;
      return this.failed(claimed, isChild ? flowInvalid(why) : new PermanentError(why));
    }
    const destination = ended(job, 'completed', keepMs, resultText);
    return {
      lease,
      job,
      event: 'completed',
      result,
      destination: flow?.isEasilyErased ? erasing(destination, job) : destination,
    };
  }

  suspended({ lease, job }: Claimed, { steps, untilMs }: Suspension): Ending {
    return { lease, job, destination: suspended(job, steps, untilMs) };
  }

  /** `ifDead` are further effects, for when that is the job's last attempt. */
  failed({ lease, job }: Claimed, thrown: unknown, mismatch = false, ifDead?: readonly Effect[]): Ending {
    const { config, clock } = this.#around;
    const error = toError(thrown);
    const next = afterFailure(job, {
      error,
      mismatch,
      nowMs: clock.now(),
      retry: config.jobs.get(job.name)?.retry ?? config.retry,
      delayMs: (attempt) => this.#backoffMs(job, attempt, error),
    });
    const destination =
      ifDead && next.to === 'dead' ? { ...next, effects: [...ifDead, ...(next.effects ?? [])] } : next;
    return { lease, job, event: 'failed', error, destination, unstarted: mismatch };
  }

  dropped({ lease, job }: Claimed, event: 'cancelled' | 'expired', unstarted = event === 'expired'): Ending {
    const destination = ended(job, event, this.#keepMs(job));
    return { lease, job, event, destination, cancelled: true, unstarted };
  }

  snoozed(claimed: Claimed, snooze: Snooze): Ending {
    const { lease, job } = claimed;
    const nowMs = this.#around.clock.now();
    const untilMs = untilMsOf(snooze, nowMs);
    if (!snooze.hold) return this.#putOff(claimed, untilMs);
    const tenant = snooze.hold === 'tenant' ? job.tenant : undefined;
    if (snooze.hold === 'tenant' && tenant === undefined) {
      this.#warnOnce(job, HOLD_WARNINGS.noTenant);
      return this.#putOff(claimed, untilMs);
    }
    // At the front, with nothing held, it would spin and keep every other job waiting.
    if (untilMs <= nowMs) {
      this.#warnOnce(job, HOLD_WARNINGS.past);
      return this.#putOff(claimed, untilMs);
    }
    return { lease, job, destination: handedBack(job), hold: { tenant, untilMs: Math.ceil(untilMs) } };
  }

  /** For a job whose tenant the store could not hold, because its queue is plain. */
  unheld(claimed: Claimed, { untilMs }: Hold): Ending {
    this.#warnOnce(claimed.job, HOLD_WARNINGS.plain);
    return this.#putOff(claimed, untilMs);
  }

  /** For a job that was cut off through no fault of its own. */
  handedBack({ lease, job }: Claimed): Ending {
    return { lease, job, destination: handedBack(job) };
  }

  /** For a job that was claimed, and goes back without having started. */
  turnedAway(lease: Lease, job = readJob(lease.payload, lease.queue)): Ending {
    return isJunk(job)
      ? this.unreadable(lease, job)
      : { lease, job, destination: inFront(job), unstarted: true };
  }

  unreadable(lease: Lease, job: Junk): Ending {
    const error = new FairturnError(
      'JOB_UNREADABLE',
      `An entry in ${describe(lease.queue)} is no job: ${job.problem}.`,
    );
    const destination = buried(undefined, this.#around.clock.now());
    return { lease, job, event: 'dead', error, destination, cancelled: true, unstarted: true };
  }

  recovered(lease: LapsedLease): Ending {
    const job = readJob(lease.payload, lease.queue);
    if (isJunk(job)) return this.unreadable(lease, job);
    if (lease.cancelled) return this.dropped({ lease, job }, 'cancelled');
    const { destination, error } = afterCrash(job, lease.ranAlone, this.#around.clock.now());
    return { lease, job, destination, error, event: error && 'dead' };
  }

  /** Tells listeners of an ending that the store has recorded. */
  announce(ending: Ending): void {
    const { events, logger } = this.#around;
    const { event, error, destination } = ending;
    if (event === undefined) return;
    if (!error) {
      if (events.isHeard(event)) events.emit(event, { job: infoAfter(ending), result: ending.result });
      return;
    }

    const job = infoAfter(ending);
    const names = destination.to === 'dead' && event === 'failed' ? ([event, 'dead'] as const) : [event];
    for (const name of names) events.emit(name, { job, error });
    if (names.some((name) => events.isHeard(name))) return;
    const fields = { id: job.id, queue: job.queue, attempt: job.attempt, err: error };
    logger.warn(fields, `${job.name} failed and ${CONSEQUENCES[destination.to]}: ${errorMessage(error)}`);
  }

  #putOff({ lease, job }: Claimed, untilMs: number): Ending {
    const nowMs = this.#around.clock.now();
    return { lease, job, destination: putOff(job, 'scheduled', untilMs - nowMs, nowMs) };
  }

  /** Once for each kind of job, since an API that is overloaded refuses them by the thousand. */
  #warnOnce({ id, name, queue }: Job, warning: string): void {
    const message = `${name} ${warning}`;
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    this.#around.logger.warn({ id, job: name, queue }, message);
  }

  #keepMs(job: Job): number | undefined {
    return keepMsOf(job, this.#around.config.jobs.get(job.name)?.keepMs);
  }

  #backoffMs(job: Job, attempt: number, error: Error): number {
    const backoff = this.#around.config.jobs.get(job.name)?.backoff;
    try {
      const wanted = backoff?.(attempt, error);
      const ms = parseDuration(wanted);
      if (ms !== undefined) return ms;
      // An async function is a mistake that is reported below. Its rejection must not end the process.
      Promise.resolve(wanted).catch(() => {});
      if (backoff) throw new TypeError(`it returned ${describe(wanted)}, not a duration such as '10s'`);
    } catch (thrown) {
      const cause = toError(thrown);
      const message = `The backoff function of ${job.name} failed, so the default applies: ${cause.message}`;
      this.#around.events.report(new FairturnError('CALLBACK_FAILED', message, { cause }));
    }
    return defaultBackoffMs(attempt, Math.random());
  }
}

const HOLD_WARNINGS = {
  noTenant:
    "snoozed with hold: 'tenant' but has no tenant, so only the job itself waits. Enqueue it with a tenant, or use hold: 'queue'.",
  plain:
    "snoozed with hold: 'tenant' in a plain queue, so only the job itself waits. Configure the queue with dynamic: true, or use hold: 'queue'.",
  past: "snoozed with a hold until a time that has passed, so nothing is held and it goes to the back of its queue. Pass a later Date, or a duration such as '30s'.",
};

const CONSEQUENCES: Record<Destination['to'], string> = {
  gone: 'is dropped',
  dead: 'is now in the dead set',
  queue: 'will be retried',
  retrying: 'will be retried',
  scheduled: 'will be retried',
  blocked: 'will be retried',
  suspended: 'will be retried',
};

/** Most flows leave so little that their ending needs no errand. */
function erasing(destination: Destination, { id }: Job): Destination {
  const effects = destination.effects?.map(
    (effect): Effect => (errandIn(effect) ? { kind: 'erase', journal: id } : effect),
  );
  return { ...destination, effects };
}

function infoAfter({ job, event, error, destination }: Ending): JobInfo {
  if (event === 'completed' || event === 'cancelled' || event === 'expired')
    return jobInfo(job, { state: event });
  if (destination.to === 'gone') {
    // Dropped on failure: nothing is stored, so its last state was that of the run.
    return {
      ...jobInfo(job, { state: 'running' }),
      error: error && { name: errorName(error), message: errorMessage(error) },
    };
  }
  const latest = destination.job ? readJob(destination.job.payload) : job;
  if (destination.to === 'queue') return jobInfo(latest, { state: 'waiting' });
  return jobInfo(latest, {
    state: destination.to === 'suspended' ? 'blocked' : destination.to,
    atMs: destination.atMs,
  });
}
