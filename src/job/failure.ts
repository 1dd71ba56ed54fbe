// The life of a failing job, in Sidekiq's terms. Each failure is written into the payload, and the job
// waits in the retry set for longer each time. When its retries are used up it rests in the dead set.
import { errorMessage, errorName } from '../support/error-text.ts';
import { hasCode } from '../support/errors.ts';
import { buried, type Destination, putOff, removed } from './destination.ts';
import { packed, unpackedList } from './packed.ts';
import { edited, type Job, numberField, textField, timeField, timeText } from './payload.ts';

export const DEFAULT_RETRIES = 25;
/** Another attempt would replay the same steps, and fail in the same way. */
const NEVER_RETRIED = ['PERMANENT', 'CHILD_FAILED', 'FLOW_INVALID'] as const;
const DEFAULT_STACK_LINES = 20;
const MOST_STACK_LINES = 200;
/** A line of a stack, or as much as is kept of it. */
const FRAME = /^[ \t]+(at .{0,497})/gm;

export interface Failure {
  readonly error: Error;
  readonly nowMs: number;
  /** What applies where the payload only says `retry: true`. */
  readonly retry: number | boolean | undefined;
  readonly delayMs: (attempt: number) => number;
  /** The handler never ran, because this worker doesn't know the job or can't accept its input. */
  readonly mismatch?: boolean;
}

/** Sidekiq's curve: about 20 days over 25 retries. */
export function defaultBackoffMs(attempt: number, random: number): number {
  return ((attempt - 1) ** 4 + 15 + random * 10 * attempt) * 1000;
}

function framesOf(stack: string, message: string, most: number): string[] {
  // A stack begins with the message, which may quote another's frames.
  const trace = message.includes('\n') ? stack.replace(message, '') : stack;
  const frames: string[] = [];
  for (const [, frame = ''] of trace.matchAll(FRAME)) {
    if (frames.length >= most) break;
    frames.push(frame.trimEnd().toWellFormed());
  }
  return frames;
}

function stackText(job: Job, error: Error): string | undefined {
  // Ruby jobs keep a stack only on request. Ours keep a short one, since an error without it is hard to mend.
  const { backtrace = DEFAULT_STACK_LINES } = job.fields;
  const lines = backtrace === true ? Infinity : (numberField(backtrace) ?? 0);
  if (lines < 1 || typeof error.stack !== 'string') return undefined;
  const json = JSON.stringify(framesOf(error.stack, error.message, Math.min(lines, MOST_STACK_LINES)));
  return packed(json);
}

export function storedStack(job: Job): string | undefined {
  return (
    unpackedList(job.fields.error_backtrace)
      .filter((frame) => typeof frame === 'string')
      .join('\n') || undefined
  );
}

export function withFailure(job: Job, error: Error, nowMs: number): Job {
  const isFirst = job.fields.failed_at === undefined;
  const retryQueue = textField(job.fields.retry_queue);
  return edited(job, {
    ...(retryQueue && { queue: JSON.stringify(retryQueue) }),
    error_message: JSON.stringify(errorMessage(error)),
    error_class: JSON.stringify(errorName(error)),
    error_backtrace: stackText(job, error),
    [isFirst ? 'failed_at' : 'retried_at']: timeText(nowMs),
    retry_count: String(job.failures),
    fairturn_crashes: undefined,
    fairturn_resumes: undefined,
  });
}

function retriesOf(job: Job, defined: Failure['retry']): number | false {
  const own = job.fields.retry === false ? false : numberField(job.fields.retry);
  const retry = own ?? defined ?? true;
  return retry === true ? DEFAULT_RETRIES : retry;
}

function isExhausted(failed: Job, retries: number, nowMs: number): boolean {
  // As in Sidekiq 8.1, a time limit replaces the count.
  const seconds = numberField(failed.fields.retry_for);
  if (seconds === undefined) return failed.failures > retries;
  return nowMs > (timeField(failed.fields.failed_at) ?? 0) + seconds * 1000;
}

export function afterFailure(job: Job, failure: Failure): Destination {
  const { error, nowMs, mismatch } = failure;
  const failed = withFailure(job, error, nowMs);
  if (NEVER_RETRIED.some((code) => hasCode(error, code))) return buried(failed, nowMs);

  // A mismatch is most likely a deploy under way, so the job's own wish to be dropped doesn't apply.
  const wanted = retriesOf(job, failure.retry);
  const retries = mismatch ? wanted || DEFAULT_RETRIES : wanted;
  if (retries === false) return removed(failed, 'dropped');
  if (!isExhausted(failed, retries, nowMs))
    return putOff(failed, 'retrying', failure.delayMs(failed.failures), nowMs);
  return job.fields.dead === false && !mismatch ? removed(failed, 'dropped') : buried(failed, nowMs);
}
