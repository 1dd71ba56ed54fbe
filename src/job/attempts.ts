// A job's last attempts ride in its payload, so they move and end with it.
import { type ErrorSummary, errorSummary } from '../support/error-text.ts';
import { isRecord } from '../support/objects.ts';
import { type Job, timeField } from './payload.ts';
import type { Edits } from './payload-editor.ts';

export const MOST_ATTEMPTS = 10;

export interface Attempt {
  startedAt: Date;
  ranMs: number;
  /** Why it didn't complete. Each message is cut to 400 characters. */
  error?: ErrorSummary;
}

interface StoredAttempt {
  /** In seconds, as the payload's other times are. */
  readonly at: number;
  readonly ms: number;
  readonly error?: ErrorSummary;
}

/** Any program may have written the field. */
function storedIn({ fields: { fairturn_attempts: stored } }: Job): StoredAttempt[] {
  const isError = (error: unknown): boolean =>
    isRecord(error) && typeof error.name === 'string' && typeof error.message === 'string';
  const isAttempt = (each: unknown): boolean =>
    isRecord(each) &&
    timeField(each.at) !== undefined &&
    typeof each.ms === 'number' &&
    (each.error === undefined || isError(each.error));
  return Array.isArray(stored) ? stored.slice(-MOST_ATTEMPTS).filter(isAttempt) : [];
}

/** Oldest first. */
export function attemptsOf(job: Job): Attempt[] {
  return storedIn(job).map(({ at, ms, error }) => ({
    startedAt: new Date(timeField(at) as number),
    ranMs: ms,
    ...(error && { error }),
  }));
}

export function addingAttempt(job: Job, startedAtMs: number, ranMs: number, error?: Error): Edits {
  const attempt = { at: Math.round(startedAtMs) / 1000, ms: ranMs, error: error && errorSummary(error) };
  return { fairturn_attempts: JSON.stringify([...storedIn(job), attempt].slice(-MOST_ATTEMPTS)) };
}
