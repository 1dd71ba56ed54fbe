// What a supervisor and its workers say to each other. Users' code may send messages too, so ours are wrapped.
import type { Registry } from 'prom-client';
import type { Lease, WorkerIdentity } from '../../../../store/session.ts';
import { FairturnError } from '../../../../support/errors.ts';
import type { WorkerHealth } from '../health.ts';

export interface Limits {
  readonly killAfterMs: number;
  readonly stopTimeoutMs: number;
  /** How long a worker keeps its jobs while its event loop is blocked. */
  readonly maxBlockMs: number;
  readonly maxMemoryMb: number;
}

/** A job that a killed worker held, and that only a process with the job's definition can settle. */
export interface Inherited {
  readonly lease: Lease;
  /** Its handler is why the worker was killed. */
  readonly isOverdue: boolean;
}

/** `now` waits for no job. `memory` is graceful, but suspects the jobs that it has to cut off. */
export type StopKind = 'graceful' | 'now' | 'memory';

export interface Start {
  readonly kind: 'start';
  readonly limits: Limits;
  readonly inherited: readonly Inherited[];
}

export type Order =
  | Start
  | { readonly kind: 'stop'; readonly how: StopKind }
  | { readonly kind: 'quiet' }
  | { readonly kind: 'scrape' };

export type Snapshot = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;

/** A handler that has outlived its timeout or a cancel. */
export interface Overdue {
  readonly id: string;
  readonly name: string;
  readonly forMs: number;
}

export interface Status {
  readonly kind: 'status';
  readonly workers: readonly WorkerHealth[];
  readonly memoryMb: number;
  readonly hasRunJobs: boolean;
  /** The one that has been so for longest. */
  readonly overdue: Overdue | undefined;
}

export type Report =
  | Status
  | { readonly kind: 'started'; readonly identity: WorkerIdentity; readonly isLast: boolean }
  | { readonly kind: 'metrics'; readonly snapshot: Snapshot }
  /** It is about to exit, on request or on empty. */
  | { readonly kind: 'stopped' }
  | { readonly kind: 'failed'; readonly message: string; readonly code: unknown };

/** From the watchdog thread, as a line of JSON on `WATCHDOG_FD`, for as long as the event loop is blocked. */
export interface Block {
  readonly blockedMs: number;
  /** The job whose code is running, if it is a job's. `overdueMs` counts from its timeout. */
  readonly job?: { readonly id: string; readonly name: string; readonly overdueMs: number | null };
}

export const WATCHDOG_FD = 4;
export const REPORT_EVERY_MS = 250;
/** After a stop's deadline: for handing back, `finally` blocks, `onStop` and the exit. */
export const WIND_UP_MS = 8000;

export function tooLittleMemory(memoryMb: number, { maxMemoryMb }: Limits): Error {
  const problem = `a worker takes ${memoryMb} MB before its first job, and the limit is ${maxMemoryMb}. Raise it.`;
  return new FairturnError('INVALID_OPTION', `--max-memory: ${problem}`);
}

export function wrapped<Message extends Order | Report>(message: Message): { fairturn: Message } {
  return { fairturn: message };
}

export function unwrapped<Message extends Order | Report>(sent: unknown): Message | undefined {
  return (sent as { fairturn?: Message } | null)?.fairturn;
}
