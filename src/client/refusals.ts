import { meets } from '../job/needs.ts';
import type { NewJob } from '../job/new-job.ts';
import type { StoredSettings } from '../store/inspection.ts';
import type { Store } from '../store/store.ts';
import { describe } from '../support/describe.ts';
import { FairturnError } from '../support/errors.ts';

export function notDynamic(queue: string, what: string): FairturnError {
  const name = describe(queue);
  return new FairturnError(
    'QUEUE_NOT_DYNAMIC',
    `${what} needs a dynamic queue, and ${name} is plain (first in, first out). Mark it with ` +
      `client.queue(${name}).configure({ dynamic: true }), or run: fairturn queue ${name} mark-dynamic`,
  );
}

/** Why a queue with these settings can't take the job, if it can't. */
export function refusalOf(
  job: Pick<NewJob, 'queue' | 'priority' | 'needs'>,
  settings: StoredSettings,
): FairturnError | undefined {
  if (meets(settings, job.needs)) return undefined;
  if (!settings.dynamic)
    return notDynamic(job.queue, job.priority === 0 ? 'tenantWeight' : `Priority ${job.priority}`);
  return new FairturnError(
    'INVALID_OPTION',
    `tenantWeight has no effect in ${describe(job.queue)}, because a queue that ages gives no tenant turns. ` +
      'Leave it out, or configure the queue with agingPerMinute: null.',
  );
}

export type QueueStates = Pick<Store['queues'], 'states'>;

/** Throws for the first job whose queue can't take it. */
export async function checkQueues(queues: QueueStates, jobs: readonly NewJob[]): Promise<void> {
  const demanding = jobs.filter((job) => job.needs !== undefined);
  const states = await queues.states([...new Set(demanding.map((job) => job.queue))]);
  const settings = new Map(states.map((state) => [state.name, state.settings]));
  for (const job of demanding) {
    const refusal = refusalOf(job, settings.get(job.queue) ?? { dynamic: false });
    if (refusal) throw refusal;
  }
}
