// When a worker dies, any of its jobs may be the cause. Each gets a mark, and one with two marks runs
// with no other job beside it. Only a death during such a run is held against a job.
import { FairturnError } from '../support/errors.ts';
import { type Destination, handedBack } from './destination.ts';
import { edited, type Job, numberField } from './payload.ts';

const CRASHES_BEFORE_ALONE = 2;

function crashesOf(job: Job): number {
  return numberField(job.fields.fairturn_crashes) ?? 0;
}

export function mustRunAlone(job: Job): boolean {
  return crashesOf(job) >= CRASHES_BEFORE_ALONE;
}

/** For a job that was not alone when its worker died. */
export function underSuspicion(job: Job): Destination {
  return handedBack(edited(job, { fairturn_crashes: String(crashesOf(job) + 1) }));
}

/** For one that was. */
export function crashError(job: Job): FairturnError {
  return new FairturnError(
    'JOB_CRASHED',
    `The job crashed its worker: the process was killed or hung ${crashesOf(job) + 1} times while running it, ` +
      'the last time with no other job running.',
  );
}
