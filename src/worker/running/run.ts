// What a run leaves in its job's payload: its logs, and if it ended an attempt, that attempt.
import { addingAttempt } from '../../job/attempts.ts';
import type { LogLines } from '../../job/logs.ts';
import type { Edits } from '../../job/payload-editor.ts';
import { edited, type Job, timeText } from '../../job/payload.ts';
import type { Lease } from '../../store/session.ts';
import { FairturnError } from '../../support/errors.ts';

export interface Run {
  readonly startedAtMs: number;
  readonly ranMs: number;
  /** JSON text. */
  readonly progress?: string | undefined;
  readonly lines?: LogLines | undefined;
}

/** A leased job that could be read. */
export interface Claimed {
  readonly lease: Lease;
  readonly job: Job;
  /** Absent if it never started. */
  readonly run?: Run | undefined;
}

/** For a lease that was read back from the store. Nobody saw its run end, so that counts until now. */
export function runOf({ startedAtMs, progress }: Lease, nowMs: number): Run | undefined {
  return startedAtMs === undefined
    ? undefined
    : { startedAtMs, ranMs: Math.max(0, nowMs - startedAtMs), progress };
}

export function cancelledError(): FairturnError {
  return new FairturnError('JOB_CANCELLED', 'The job was cancelled.');
}

/** For a run that uses no attempt. */
export function withLogs({ job, run }: Claimed): Job {
  return run?.lines ? edited(job, run.lines.addedTo(job)) : job;
}

/** For a run that suspends its job, which may then be cancelled or expire without another. */
export function lastRunOf({ job, run }: Claimed): Edits {
  if (!run) return {};
  return {
    ...run.lines?.addedTo(job),
    ...(run.progress !== undefined && { fairturn_progress: JSON.stringify(run.progress) }),
    fairturn_started_at: timeText(run.startedAtMs),
  };
}

export function withAttempt({ job, run }: Claimed, error: Error | undefined, more?: Edits): Job {
  if (!run) return job;
  return edited(job, {
    ...addingAttempt(job, run.startedAtMs, run.ranMs, error),
    ...run.lines?.addedTo(job),
    fairturn_progress: JSON.stringify(run.progress),
    ...more,
  });
}
