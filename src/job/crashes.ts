// When a worker dies, any of its jobs may be the cause. Each gets a mark, and one with two marks runs
// with no other job beside it. Only a death during such a run is held against a job.
import { FairturnError } from '../support/errors.ts';
import { buried, type Destination, handedBack } from './destination.ts';
import { withFailure } from './failure.ts';
import { edited, type Job, numberField } from './payload.ts';

const CRASHES_BEFORE_ALONE = 2;

function crashesOf(job: Job): number {
  return numberField(job.fields.fairturn_crashes) ?? 0;
}

export function mustRunAlone(job: Job): boolean {
  return crashesOf(job) >= CRASHES_BEFORE_ALONE;
}

export function afterCrash(
  job: Job,
  ranAlone: boolean,
  nowMs: number,
): { destination: Destination; error?: Error } {
  const crashes = crashesOf(job) + 1;
  if (!ranAlone) return { destination: handedBack(edited(job, { fairturn_crashes: String(crashes) })) };

  const error = new FairturnError(
    'JOB_CRASHED',
    `The job crashed its worker: the process was killed or hung ${crashes} times while running it, ` +
      'the last time with no other job running.',
  );
  return { destination: buried(withFailure(job, error, nowMs), nowMs), error };
}
