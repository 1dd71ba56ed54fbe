// How the jobs end that cost a worker its life.
import { mustRunAlone } from '../../../../job/crashes.ts';
import { isJunk, readJob } from '../../../../job/payload.ts';
import { FairturnError } from '../../../../support/errors.ts';
import { runOf } from '../../../../worker/running/run.ts';
import type { Worker } from '../../../../worker/worker.ts';
import type { Inherited } from './protocol.ts';

/** The endings ride on the worker's next exchange, which turns that of a cancelled job into a cancel. */
export function settleInherited(
  { engine: { endings, loop, services } }: Worker,
  inherited: readonly Inherited[],
): void {
  for (const { lease, isOverdue } of inherited) {
    const job = readJob(lease.payload, lease.queue);
    const run = runOf(lease, services.clock.now());
    if (isJunk(job)) loop.settle(endings.unreadable(lease, job));
    else if (!isOverdue) loop.settle(endings.handedBack({ lease, job, run }));
    else {
      const message =
        'The job timed out, and its worker was killed because it went on blocking the event loop.';
      const error = Object.assign(new FairturnError('JOB_TIMEOUT', message), { name: 'TimeoutError' });
      loop.settle(endings.failed({ lease, job, run }, error));
    }
  }
}

/**
 * Cuts off what still runs, as if the worker had crashed, and gives the ids. Handed back unmarked, a job that leaks
 * would outgrow one worker after another for ever.
 */
export function suspectRunning({ engine: { endings, slots } }: Worker): string[] {
  const reason = new FairturnError(
    'WORKER_STOPPED',
    'The worker outgrew its memory before the job finished.',
  );
  const unfinished = slots.live();
  for (const execution of unfinished.toReversed()) {
    const ranAlone = execution.hasBegun && mustRunAlone(execution.job) && slots.executions.size === 1;
    execution.cutShort(
      reason,
      endings.recovered({ ...execution.lease, ranAlone, cancelled: false }, execution.run),
    );
  }
  return unfinished.map(({ job }) => job.id);
}
