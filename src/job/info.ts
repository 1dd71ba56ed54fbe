import { storedStack } from './failure.ts';
import { storedInput } from './input.ts';
import { parentIdOf } from './lineage.ts';
import { isJunk, type Job, type Junk, statedCostOf, textField } from './payload.ts';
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
  /** How many attempts have begun. */
  attempt: number;
  /** When the job last became due. */
  enqueuedAt?: Date;
  /** When a scheduled or retrying job becomes due, or a blocked one that has a delay. */
  dueAt?: Date;
  startedAt?: Date;
  diedAt?: Date;
  /** The latest failure. */
  error?: { name: string; message: string; stack?: string };
  progress?: unknown;
  result?: Result;
}

/** What a store knows of a job besides its payload. */
export interface Whereabouts {
  readonly state: JobState;
  /** When it is due, started or died, according to its state. */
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

function errorOf(job: Job): JobInfo['error'] {
  const name = textField(job.fields.error_class);
  if (name === undefined) return undefined;
  const stack = storedStack(job);
  return { name, message: textField(job.fields.error_message) ?? '', ...(stack && { stack }) };
}

export function jobInfo(job: Job | Junk, { state, atMs, progress, result }: Whereabouts): JobInfo {
  const timeName = TIME_NAMES[state];
  const time = timeName && atMs !== undefined ? { [timeName]: new Date(atMs) } : {};
  if (isJunk(job)) {
    const error = { name: 'UnreadableJob', message: `This entry is not a job: ${job.problem}.` };
    const { id, queue = '', text } = job;
    return { id, name: UNREADABLE_NAME, queue, state, priority: 0, input: text, attempt: 0, error, ...time };
  }

  const error = errorOf(job);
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
    attempt: job.failures + (state === 'running' || state === 'completed' ? 1 : 0),
    ...(enqueuedAtMs !== undefined && { enqueuedAt: new Date(enqueuedAtMs) }),
    ...time,
    ...(error && { error }),
    ...(progress !== undefined && { progress: JSON.parse(progress) }),
    ...(result !== undefined && { result: JSON.parse(result) }),
  };
}
