/** The list may grow. A code keeps its meaning; the message beside it may change. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_INPUT'
  | 'JOB_TOO_LARGE'
  | 'QUEUE_NOT_DYNAMIC'
  | 'QUEUE_IN_USE'
  | 'QUEUE_NOT_FOUND'
  | 'UNSUPPORTED'
  | 'CLIENT_CLOSED'
  | 'STORE_UNAVAILABLE'
  | 'STORE_FULL'
  | 'STORE_REFUSED'
  | 'STORE_FORMAT'
  | 'JOB_NOT_FOUND'
  | 'JOB_UNKNOWN'
  | 'JOB_UNREADABLE'
  | 'JOB_TIMEOUT'
  | 'JOB_CRASHED'
  | 'JOB_CANCELLED'
  | 'JOB_EXPIRED'
  | 'JOB_DEAD'
  | 'CHILD_FAILED'
  | 'FLOW_INVALID'
  | 'PERMANENT'
  | 'RESULT_TIMEOUT'
  | 'RESULT_NOT_KEPT'
  | 'LEASE_LOST'
  | 'WORKER_STOPPED'
  | 'CALLBACK_FAILED';

/** Every error that fairturn raises. Branch on `code`, not on the message. */
export class FairturnError extends Error {
  override name = 'FairturnError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Throw this from a handler to send the job to the dead set with no retry. */
export class PermanentError extends FairturnError {
  override name = 'PermanentError';

  constructor(reason: string, options?: ErrorOptions) {
    super('PERMANENT', reason, options);
  }
}

/** A store call that failed. With `maybeApplied`, it reached the store and only the reply is missing. */
export class StoreError extends FairturnError {
  readonly maybeApplied: boolean;

  constructor(code: ErrorCode, message: string, options: ErrorOptions & { maybeApplied?: boolean } = {}) {
    super(code, message, options);
    this.maybeApplied = options.maybeApplied ?? false;
  }
}

interface EnqueueProgress {
  jobId: string;
  storedIds: readonly string[];
  maybeStoredIds: readonly string[];
}

/** The store did not confirm an enqueue. */
export class EnqueueError extends FairturnError {
  override name = 'EnqueueError';
  /** The first job that is not known to be stored. */
  readonly jobId: string;
  /** Whether that job reached the store. */
  readonly stored: 'no' | 'maybe';
  /** The jobs of an `enqueueMany` that were stored before the failure, in order. */
  readonly storedIds: readonly string[];
  /** The jobs that were sent and got no reply. Any job in neither list was not stored. */
  readonly maybeStoredIds: readonly string[];

  /** @internal */
  constructor(code: ErrorCode, message: string, progress: EnqueueProgress, options?: ErrorOptions) {
    super(code, message, options);
    this.jobId = progress.jobId;
    this.stored = progress.maybeStoredIds.includes(progress.jobId) ? 'maybe' : 'no';
    this.storedIds = progress.storedIds;
    this.maybeStoredIds = progress.maybeStoredIds;
  }
}

/** Compares by code, not by class, so that errors from a second copy of the library count too. */
export function hasCode(error: unknown, code: ErrorCode): boolean {
  return typeof error === 'object' && error !== null && 'code' in error && error.code === code;
}

export function closedError(): FairturnError {
  return new FairturnError('CLIENT_CLOSED', 'This client is closed. Call connect() for a new one.');
}
