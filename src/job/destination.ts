// Where a job goes next, as a value. Everything that moves a job says so with one of these, and a
// store carries it out atomically, so no store holds a rule about retries, expiry or keeping.
import type { Effect } from './effect.ts';
import { awaitedBy, childOf, effectsOnFlow, type Fate } from './lineage.ts';
import type { Edits } from './payload-editor.ts';
import { edited, expiresAtMsOf, type Job, numberField, type StoredJob, timeText } from './payload.ts';

export const KEPT_STATES = ['completed', 'cancelled', 'expired'] as const;
export type KeptState = (typeof KEPT_STATES)[number];

export function isKept(state: string): state is KeptState {
  return KEPT_STATES.includes(state as KeptState);
}

export interface Kept {
  readonly state: KeptState;
  readonly job: Job;
  readonly forMs: number;
  /** JSON text. */
  readonly result?: string;
}

/** `front` is ahead of the job's equals, `back` is behind them, and `same` is where its arrival puts it. */
export type Place = 'front' | 'back' | 'same';

export type Destination =
  /** `fate` is for whoever watches the job. One that completed has none. */
  (
    | { readonly to: 'gone'; readonly kept?: Kept; readonly fate?: Fate }
    | { readonly to: 'queue'; readonly job: StoredJob; readonly place: Place }
    | { readonly to: 'scheduled' | 'retrying'; readonly job: StoredJob; readonly atMs: number }
    /** Behind the others at the job's barrier, or where it stood. Once it is first it is queued, or scheduled for `atMs`. */
    | { readonly to: 'blocked'; readonly job: StoredJob; readonly atMs?: number }
    /**
     * Blocked until none of these steps in its journal has a pending child. It then goes to the front of its rank, or is
     * scheduled if `atMs` has not come.
     */
    | {
        readonly to: 'suspended';
        readonly job: StoredJob;
        readonly steps: readonly number[];
        readonly atMs?: number;
      }
    /** With no `job`, the stored bytes move as they are. */
    | { readonly to: 'dead'; readonly job?: StoredJob; readonly atMs: number }
  ) & {
    /** They come first, and only if the job does move. */
    readonly effects?: readonly Effect[];
  };

/** Shared, so that the commonest ending allocates nothing. */
export const GONE: Destination = { to: 'gone' };

/** Where a new job goes. */
export function arrival(job: StoredJob, dueAtMs: number | undefined): Destination {
  if (job.barrier !== undefined) return { to: 'blocked', job, atMs: dueAtMs };
  return dueAtMs === undefined
    ? { to: 'queue', job, place: 'back' }
    : { to: 'scheduled', job, atMs: dueAtMs };
}

/** Whether the job is to run again, unasked. */
export function comesBack({ to }: Destination): boolean {
  return to !== 'gone' && to !== 'dead';
}

/** A job that ends, in whatever way, gives up its unique key and its place in a sequence, and tells its flow. */
function effectsOfEnding(job: Job, fate: Fate | 'completed', result?: string): Effect[] | undefined {
  const { id, unique, barrier, fields } = job;
  if (!unique && barrier === undefined && !fields.fairturn_parent && !fields.fairturn_flow) return undefined;
  const effects = effectsOnFlow(job, fate, result);
  if (unique) effects.push({ kind: 'release', key: unique.key, id });
  if (barrier !== undefined) effects.push({ kind: 'leave', barrier, id });
  return effects;
}

/** For a job that ran and will run again. A key held only until the start is not taken a second time. */
function afterStart(started: Job, destination: (job: Job) => Destination): Destination {
  const job = awaitedBy(started) ? edited(started, { fairturn_resumes: undefined }) : started;
  if (job.unique?.until !== 'started') return destination(job);
  const keyless = edited(job, { fairturn_unique: undefined, fairturn_unique_until: undefined });
  return { ...destination(keyless), effects: [{ kind: 'release', key: job.unique.key, id: job.id }] };
}

/** The worker's definition decides; a process without one goes by what the producer wrote. 0 only turns down a default. */
export function keepMsOf(job: Job, definedMs?: number): number | undefined {
  return definedMs || (numberField(job.fields.fairturn_keep_ms) ?? definedMs);
}

/** `result` is JSON text. */
export function removed(job: Job, fate: Fate | 'completed' = 'deleted', result?: string): Destination {
  const effects = effectsOfEnding(job, fate, result);
  if (fate !== 'completed') return { to: 'gone', effects, fate };
  return effects ? { to: 'gone', effects } : GONE;
}

/** `result` is JSON text. */
export function ended(job: Job, state: KeptState, keepMs: number | undefined, result?: string): Destination {
  if (!keepMs || keepMs < 0) return removed(job, state, result);
  const effects = effectsOfEnding(job, state, result);
  const fate = state === 'completed' ? undefined : state;
  return { to: 'gone', kept: { state, job, forMs: keepMs, result }, effects, fate };
}

export function buried(job: Job | undefined, nowMs: number): Destination {
  return { to: 'dead', job, atMs: nowMs, effects: job && effectsOfEnding(job, 'dead') };
}

/** The job starts to wait, and to age, now. */
export function due(job: Job, nowMs: number): Destination {
  return { to: 'queue', job: edited(job, { enqueued_at: timeText(nowMs) }), place: 'back' };
}

/**
 * Someone asked for this job by name, so what would only drop or bury it again is forgotten. One that has left its
 * sequence joins it at the back, and a child counts as pending again.
 */
export function revived(job: Job, nowMs: number): Destination {
  const edits = {
    enqueued_at: timeText(nowMs),
    fairturn_expires_at: undefined,
    fairturn_crashes: undefined,
    fairturn_progress: undefined,
  };
  const destination = arrival(edited(job, edits), undefined);
  const child = childOf(job);
  return child ? { ...destination, effects: [{ kind: 'reopen', ...child }] } : destination;
}

/** For a job that stays in its state, and where it stands there. It is not running, and is not a kept one. */
export function inPlace(
  job: Job,
  { state, atMs }: { readonly state: string; readonly atMs?: number },
): Destination {
  if (state === 'waiting') return { to: 'queue', job, place: 'same' };
  if (state !== 'blocked')
    return { to: state as 'scheduled' | 'retrying' | 'dead', job, atMs: atMs as number };
  const steps = awaitedBy(job);
  return steps ? { to: 'suspended', job, steps, atMs } : { to: state, job, atMs };
}

/**
 * For a job that is to be due at `toMs`. Its expiry moves as far as its due time does. But a retry or a snooze moved only
 * the due time, so undoing one leaves the expiry.
 */
export function rescheduled(
  job: Job,
  { state, atMs }: { readonly state: string; readonly atMs?: number },
  toMs: number,
  nowMs: number,
): Destination {
  const fromMs = atMs ?? job.enqueuedAtMs ?? nowMs;
  const wasPutOff = (job.enqueuedAtMs ?? fromMs) < fromMs;
  const expiresAtMs = expiresAtMsOf(job);
  const byMs = wasPutOff ? Math.max(0, toMs - fromMs) : toMs - fromMs;
  const moved = edited(job, {
    ...(!wasPutOff && { enqueued_at: undefined }),
    ...(expiresAtMs && { fairturn_expires_at: timeText(expiresAtMs + byMs) }),
  });
  if (toMs <= nowMs) return due(moved, nowMs);
  return { to: state === 'retrying' ? state : 'scheduled', job: moved, atMs: toMs };
}

export function putOff(job: Job, to: 'scheduled' | 'retrying', delayMs: number, nowMs: number): Destination {
  return afterStart(job, (again) =>
    delayMs > 0 ? { to, job: again, atMs: nowMs + delayMs } : due(again, nowMs),
  );
}

/** Back to the front of its rank, with its age, and with no attempt used. */
export function inFront(job: Job): Destination {
  return { to: 'queue', job, place: 'front' };
}

/** The same for a job that had started. */
export function handedBack(job: Job): Destination {
  return afterStart(job, inFront);
}

/** For a job that waits for the children of these steps, and sleeps until `atMs`. It has run this far without a crash. */
export function suspended(
  job: Job,
  steps: readonly number[],
  atMs: number | undefined,
  more: Edits,
): Destination {
  const edits = { ...more, fairturn_resumes: JSON.stringify(steps), fairturn_crashes: undefined };
  return afterStart(job, (again) => ({ to: 'suspended', job: edited(again, edits), steps, atMs }));
}
