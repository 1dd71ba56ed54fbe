// Each way in which a lease can end, as a settlement for the store and the event that follows it.
import { flowInvalid } from '../../flow/attempt.ts';
import type { Suspension, Summary } from '../../flow/flow.ts';
import { crashError, underSuspicion } from '../../job/crashes.ts';
import {
  buried,
  type Destination,
  ended,
  handedBack,
  inFront,
  type Kept,
  keepMsOf,
  putOff,
  suspended,
} from '../../job/destination.ts';
import { bytesOfEffects, type Effect } from '../../job/effect.ts';
import { errandIn } from '../../job/errand.ts';
import { afterFailure, defaultBackoffMs, withFailure } from '../../job/failure.ts';
import { DEEPEST_JOB, exactJson } from '../../job/json.ts';
import { parentIdOf } from '../../job/lineage.ts';
import { isJunk, type Job, type Junk, readJob } from '../../job/payload.ts';
import type { Hold, LapsedLease, Lease, Settlement } from '../../store/session.ts';
import type { Clock } from '../../support/clock.ts';
import { describe, toError } from '../../support/describe.ts';
import { parseDuration } from '../../support/duration.ts';
import { errorMessage } from '../../support/error-text.ts';
import { FairturnError, PermanentError } from '../../support/errors.ts';
import type { Logger } from '../../support/logger.ts';
import type { Events } from '../events.ts';
import type { WorkerConfig } from '../options.ts';
import { infoAfter } from './info-after.ts';
import { type Claimed, cancelledError, lastRunOf, type Run, runOf, withAttempt, withLogs } from './run.ts';
import { type Snooze, untilMsOf } from './snooze.ts';

export interface Ending extends Settlement {
  /** As it was claimed, without what its `run` leaves in it. */
  readonly job: Job | Junk;
  readonly run?: Run | undefined;
  readonly event?: 'completed' | 'failed' | 'dead' | 'cancelled' | 'expired';
  readonly result?: unknown;
  readonly error?: Error;
}

function endingOf({ lease, job, run }: Claimed, destination: Destination): Ending {
  return { lease, job, run, destination };
}

const NOTHING: Partial<Kept> = {};

/** About how many bytes settling it moves. */
export function bytesOf({ lease, destination }: Ending): number {
  const { job, result } =
    destination.to === 'gone' ? (destination.kept ?? NOTHING) : (destination as Partial<Kept>);
  return (
    lease.payload.length +
    (job?.payload.length ?? 0) +
    (result?.length ?? 0) +
    bytesOfEffects(destination.effects)
  );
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
    const { lease, job, run } = claimed;
    const ownKeepMs = this.#ownKeepMs(job);
    const keepMs = ownKeepMs ?? this.#around.config.keepMs;
    const isChild = parentIdOf(job) !== undefined;
    let resultText: string | undefined;
    let unkept: string | undefined;
    try {
      const limits = { bytes: this.#around.maxJobBytes, depth: DEEPEST_JOB };
      if ((keepMs || isChild) && result !== undefined) resultText = exactJson(result, 'result', limits);
    } catch (thrown) {
      unkept = errorMessage(toError(thrown));
      // The work is done, so running it again would do it twice.
      const why = `${job.name} finished, but its result can't be ${isChild ? 'given to its parent' : 'kept'}: ${unkept}`;
      if (isChild || ownKeepMs)
        return this.failed(claimed, isChild ? flowInvalid(why) : new PermanentError(why));
    }
    const kept = keepMs
      ? withAttempt(claimed, undefined, {
          fairturn_steps: JSON.stringify(flow?.steps),
          fairturn_unkept: JSON.stringify(unkept),
        })
      : job;
    const destination = ended(kept, 'completed', keepMs, resultText);
    return {
      lease,
      job,
      run,
      event: 'completed',
      result,
      destination: flow?.isEasilyErased ? erasing(destination, job) : destination,
    };
  }

  suspended(claimed: Claimed, { steps, untilMs }: Suspension): Ending {
    return endingOf(claimed, suspended(claimed.job, steps, untilMs, lastRunOf(claimed)));
  }

  /** `ifDead` are further effects, for when that is the job's last attempt. */
  failed(claimed: Claimed, thrown: unknown, mismatch = false, ifDead?: readonly Effect[]): Ending {
    const { config, clock } = this.#around;
    const { job } = claimed;
    const error = toError(thrown);
    const next = afterFailure(withAttempt(claimed, error), {
      error,
      mismatch,
      nowMs: clock.now(),
      retry: config.jobs.get(job.name)?.retry ?? config.retry,
      delayMs: (attempt) => this.#backoffMs(job, attempt, error),
    });
    const destination =
      ifDead && next.to === 'dead' ? { ...next, effects: [...ifDead, ...(next.effects ?? [])] } : next;
    return { ...endingOf(claimed, destination), event: 'failed', error, unstarted: mismatch };
  }

  dropped(claimed: Claimed, event: 'cancelled' | 'expired', unstarted = event === 'expired'): Ending {
    const keepMs = this.#ownKeepMs(claimed.job) ?? this.#around.config.keepMs;
    const job = keepMs && !unstarted ? withAttempt(claimed, cancelledError()) : claimed.job;
    return { ...endingOf(claimed, ended(job, event, keepMs)), event, cancelled: true, unstarted };
  }

  snoozed(claimed: Claimed, snooze: Snooze): Ending {
    const { job } = claimed;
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
    return { ...this.handedBack(claimed), hold: { tenant, untilMs: Math.ceil(untilMs) } };
  }

  /** For a job whose tenant the store could not hold, because its queue is plain. */
  unheld(claimed: Claimed, { untilMs }: Hold): Ending {
    this.#warnOnce(claimed.job, HOLD_WARNINGS.plain);
    return this.#putOff(claimed, untilMs);
  }

  /** For a job that was cut off through no fault of its own. */
  handedBack(claimed: Claimed): Ending {
    return endingOf(claimed, handedBack(withLogs(claimed)));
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

  /** `run` is known where the worker that it was lost with is this one. */
  recovered(lease: LapsedLease, run = runOf(lease, this.#around.clock.now())): Ending {
    const job = readJob(lease.payload, lease.queue);
    if (isJunk(job)) return this.unreadable(lease, job);
    const claimed = { lease, job, run };
    if (lease.cancelled) return this.dropped(claimed, 'cancelled');
    if (!lease.ranAlone) return endingOf(claimed, underSuspicion(withLogs(claimed)));
    const [error, nowMs] = [crashError(job), this.#around.clock.now()];
    const destination = buried(withFailure(withAttempt(claimed, error), error, nowMs), nowMs);
    return { ...endingOf(claimed, destination), error, event: 'dead' };
  }

  /** Tells listeners of an ending that the store has recorded. */
  announce(ending: Ending): void {
    const { events, logger, clock } = this.#around;
    const { event, error, destination } = ending;
    if (event === undefined) return;
    if (!error) {
      if (events.isHeard(event))
        events.emit(event, { job: infoAfter(ending, clock.now()), result: ending.result });
      return;
    }

    const job = infoAfter(ending, clock.now());
    const names = destination.to === 'dead' && event === 'failed' ? ([event, 'dead'] as const) : [event];
    for (const name of names) events.emit(name, { job, error });
    if (names.some((name) => events.isHeard(name))) return;
    const fields = { id: job.id, queue: job.queue, attempt: job.attempt, err: error };
    logger.warn(fields, `${job.name} failed and ${CONSEQUENCES[destination.to]}: ${errorMessage(error)}`);
  }

  #putOff(claimed: Claimed, untilMs: number): Ending {
    const nowMs = this.#around.clock.now();
    return endingOf(claimed, putOff(withLogs(claimed), 'scheduled', untilMs - nowMs, nowMs));
  }

  /** Once for each kind of job, since an API that is overloaded refuses them by the thousand. */
  #warnOnce({ id, name, queue }: Job, warning: string): void {
    const message = `${name} ${warning}`;
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    this.#around.logger.warn({ id, job: name, queue }, message);
  }

  #ownKeepMs(job: Job): number | undefined {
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
