import type { ErrorSummary } from '../support/error-text.ts';
import { type Attempt, attemptsOf, MOST_ATTEMPTS } from './attempts.ts';
import { storedStack } from './failure.ts';
import { storedInput } from './input.ts';
import { parentIdOf } from './lineage.ts';
import {
  expiresAtMsOf,
  isJunk,
  type Job,
  type Junk,
  metaOf,
  statedCostOf,
  textField,
  timeField,
} from './payload.ts';
import type { StepInfo } from './steps.ts';

export const JOB_STATES = [
  'waiting',
  'scheduled',
  'blocked',
  'running',
  'retrying',
  'dead',
  'completed',
  'cancelled',
  'expired',
] as const;

/** The list may grow. The last three are seen only for jobs that asked to be kept. */
export type JobState = (typeof JOB_STATES)[number];

/** Whether a job in this state is still to run, or running. */
export function isLive(state: JobState): boolean {
  return state === 'running' || NOT_STARTED.includes(state);
}

export const NOT_STARTED: readonly JobState[] = ['waiting', 'scheduled', 'blocked', 'retrying'];

export interface JobInfo<Input = unknown, Result = unknown> {
  id: string;
  name: string;
  queue: string;
  state: JobState;
  priority: number;
  tenant?: string;
  /** Absent where it is 1. */
  cost?: number;
  /** The key of its sequence. */
  sequence?: string;
  /** The job whose `child` or `children` made it. */
  parentId?: string;
  /** What a flow has stored, in the order that it did. Listings and events have them only for a completed job that was kept. */
  steps?: StepInfo[];
  /** As it was enqueued, before any schema. */
  input: Input;
  meta?: Record<string, string>;
  /** How many attempts have begun. */
  attempt: number;
  /** The last ten attempts that have ended, oldest first. Absent while there are none. */
  attemptLog?: Attempt[];
  /** When the job last became due. */
  enqueuedAt?: Date;
  /** When a scheduled or retrying job becomes due, or a blocked one that has a delay. */
  dueAt?: Date;
  /** After this time it is dropped and not started. */
  expiresAt?: Date;
  /** Of the attempt that runs, or of the last one of a job that has ended. */
  startedAt?: Date;
  /** When it completed, died, expired or was cancelled. */
  endedAt?: Date;
  diedAt?: Date;
  /** The latest failure. */
  error?: ErrorSummary & { stack?: string };
  /** The latest of the attempt that runs, or of the last one of a job that has ended. */
  progress?: unknown;
  result?: Result;
}

/** What a store knows of a job besides its payload. */
export interface Whereabouts {
  readonly state: JobState;
  /** When it is due, started or ended, according to its state. A store notes a kept job's ending by its own clock. */
  readonly atMs?: number;
  /** JSON text. */
  readonly progress?: string;
  /** JSON text. */
  readonly result?: string;
}

const TIME_NAMES: Partial<Record<JobState, keyof JobInfo>> = {
  scheduled: 'dueAt',
  blocked: 'dueAt',
  retrying: 'dueAt',
  running: 'startedAt',
  dead: 'diedAt',
};

export const UNREADABLE_NAME = '(unreadable)';

function errorOf(job: Job, attempts: readonly Attempt[]): JobInfo['error'] {
  const name = textField(job.fields.error_class);
  if (name === undefined) return undefined;
  const stack = storedStack(job);
  const message = textField(job.fields.error_message) ?? '';
  // Ruby and earlier releases write a failure and log no attempt, so the last one logged may be another.
  const logged = attempts.findLast(
    ({ error }) => error?.name === name && message.startsWith(error.message.slice(0, -1)),
  );
  return { ...logged?.error, name, message, ...(stack && { stack }) };
}

/** It is stored as text, so that its depth doesn't count against the payload's. */
function lastProgressOf(job: Job): Pick<JobInfo, 'progress'> {
  try {
    const json = textField(job.fields.fairturn_progress);
    return json === undefined ? {} : { progress: JSON.parse(json) };
  } catch {
    return {};
  }
}

/** A run that suspends its job logs no attempt. */
function lastStartOf(job: Job, log: readonly Attempt[]): Date | undefined {
  const [logged, suspendedMs] = [log.at(-1)?.startedAt, timeField(job.fields.fairturn_started_at)];
  return suspendedMs && suspendedMs > (logged?.getTime() ?? 0) ? new Date(suspendedMs) : logged;
}

/** One that was cancelled while it ran is no failure, but it did begin. */
function attemptsBegun(failures: number, state: JobState, log: readonly Attempt[]): number {
  const hasOneMore = log.length > Math.min(failures, MOST_ATTEMPTS - 1);
  const wasCutOff = state === 'cancelled' && hasOneMore && log.at(-1)?.error?.code === 'JOB_CANCELLED';
  return failures + Number(state === 'running' || state === 'completed' || wasCutOff);
}

export function jobInfo(job: Job | Junk, { state, atMs, progress, result }: Whereabouts): JobInfo {
  const timeName = TIME_NAMES[state];
  const hasEnded = !isLive(state);
  const time = atMs !== undefined && {
    ...(timeName && { [timeName]: new Date(atMs) }),
    ...(hasEnded && { endedAt: new Date(atMs) }),
  };
  if (isJunk(job)) {
    const error = { name: 'UnreadableJob', message: `This entry is not a job: ${job.problem}.` };
    const { id, queue = '', text } = job;
    return { id, name: UNREADABLE_NAME, queue, state, priority: 0, input: text, attempt: 0, error, ...time };
  }

  const attemptLog = attemptsOf(job);
  const error = errorOf(job, attemptLog);
  const startedAt = hasEnded && lastStartOf(job, attemptLog);
  const expiresAtMs = expiresAtMsOf(job);
  const meta = metaOf(job);
  const sequence = textField(job.fields.fairturn_sequence);
  const cost = statedCostOf(job.fields);
  const parentId = parentIdOf(job);
  const steps = job.fields.fairturn_steps;
  // A delayed job in a sequence has its due time written there beforehand.
  const enqueuedAtMs = timeName === 'dueAt' && job.enqueuedAtMs === atMs ? undefined : job.enqueuedAtMs;
  return {
    id: job.id,
    name: job.name,
    queue: job.queue,
    state,
    priority: job.priority,
    ...(job.tenant !== undefined && { tenant: job.tenant }),
    ...(cost !== 1 && { cost }),
    ...(sequence !== undefined && { sequence }),
    ...(parentId !== undefined && { parentId }),
    ...(Array.isArray(steps) && { steps }),
    input: storedInput(job),
    ...(meta && { meta }),
    attempt: attemptsBegun(job.failures, state, attemptLog),
    ...(attemptLog.length > 0 && { attemptLog }),
    ...(enqueuedAtMs !== undefined && { enqueuedAt: new Date(enqueuedAtMs) }),
    ...(expiresAtMs !== undefined && { expiresAt: new Date(expiresAtMs) }),
    ...(startedAt && { startedAt }),
    ...time,
    ...(error && { error }),
    ...(hasEnded && lastProgressOf(job)),
    ...(progress !== undefined && { progress: JSON.parse(progress) }),
    ...(result !== undefined && { result: JSON.parse(result) }),
  };
}
