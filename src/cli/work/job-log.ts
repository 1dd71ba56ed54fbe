// One line for each way in which a job's attempt ends.
import type { JobInfo } from '../../job/info.ts';
import { formatDuration } from '../../support/duration.ts';
import type { JobEvent } from '../../worker/events.ts';
import type { Worker } from '../../worker/worker.ts';
import type { Log } from './log.ts';

function fieldsOf({ job }: JobEvent): Record<string, unknown> {
  const { name, id, queue, attempt, tenant, priority } = job;
  return { job: name, id, queue, attempt, tenant, priority: priority || undefined };
}

function fateOf({ state, dueAt }: JobInfo): string {
  if (state === 'running') return 'is dropped';
  return `will be retried${dueAt ? ` in ${formatDuration(Math.max(0, dueAt.getTime() - Date.now()))}` : ''}`;
}

export function logJobs(worker: Worker, log: Log): void {
  worker.on('failed', (event) => {
    const { job, error: err } = event;
    if (job.state !== 'dead')
      log.warn({ ...fieldsOf(event), err }, `${job.name} failed and ${fateOf(job)}: ${err.message}`);
  });
  worker.on('dead', (event) => {
    const { job, error: err } = event;
    log.error({ ...fieldsOf(event), err }, `${job.name} failed and is now in the dead set: ${err.message}`);
  });
  // An event that nobody hears costs nothing.
  if (!log.isLevelEnabled('info')) return;
  worker.on('completed', (event) => log.info(fieldsOf(event), `${event.job.name} completed.`));
  worker.on('cancelled', (event) => log.info(fieldsOf(event), `${event.job.name} was cancelled.`));
  worker.on('expired', (event) =>
    log.info(fieldsOf(event), `${event.job.name} expired before it could start.`),
  );
}
