// What a flow borrows from the attempt that runs it, and from the client.
import type { JobSpec } from '../job/definition.ts';
import type { EnqueueOptions } from '../job/enqueue-options.ts';
import type { NewJob } from '../job/new-job.ts';
import type { Job } from '../job/payload.ts';
import type { LeaseName } from '../store/session.ts';
import { FairturnError } from '../support/errors.ts';

export interface Attempt {
  /** As it is stored, which the first step changes. */
  job: Job;
  readonly lease: LeaseName;
  readonly signal: AbortSignal;
  /** Fails the attempt, whatever the handler catches, and aborts the signal. Gives back the signal's reason. */
  fail(error: FairturnError): unknown;
  /** Asks the store, and aborts the signal if the lease is lost or the job is cancelled. */
  checkLease(): Promise<void>;
}

export interface ChildRequest {
  readonly position: number;
  readonly input: unknown;
  readonly options: EnqueueOptions;
  /** Names it in error messages. */
  readonly where: string;
}

export interface Brood {
  readonly parent: Job;
  readonly spec: JobSpec;
  readonly requests: readonly ChildRequest[];
  /** For each call to the store, so that an outage costs the parent no attempt. */
  readonly patiently: <Result>(call: () => Promise<Result>) => Promise<Result>;
}

/** Takes each request through the enqueue middleware and checks it. Only then does `store` get the jobs, in order. */
export type MakeChildren = (brood: Brood, store: (jobs: readonly NewJob[]) => Promise<void>) => Promise<void>;

export function flowInvalid(message: string): FairturnError {
  return new FairturnError('FLOW_INVALID', message);
}
