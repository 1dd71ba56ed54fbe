import { commitAll, deletionOf, infoOf } from '../../client/entries.ts';
import type { JobHandle } from '../../client/job-handle.ts';
import { notDynamic } from '../../client/refusals.ts';
import type { JobInfo } from '../../job/info.ts';
import { numberField } from '../../job/payload.ts';
import { agedScore } from '../../scheduling/turns.ts';
import { describe } from '../../support/describe.ts';
import { checked, finiteNumber } from '../../support/options.ts';
import { locate } from '../reading/locate.ts';
import type { View } from '../view.ts';
import type { Action } from './action.ts';

const MOVED_ON = 'Nothing changed: the job has moved on.';

const handleOf = ({ client, query }: View): JobHandle => client.job(query.job ?? '');

/** The least whole priority that ranks `job` above `first`, allowing for what each has gained by waiting. */
function priorityToPass(job: JobInfo, first: JobInfo, agingPerMinute: number, nowMs: number): number {
  const gained = ({ enqueuedAt }: JobInfo): number =>
    agedScore(0, agingPerMinute, enqueuedAt?.getTime() ?? nowMs, nowMs);
  const tie = Math.floor(first.priority + gained(first) - gained(job));
  // Past 2^53, adding 1 changes nothing.
  return tie + Math.max(1, Math.floor(Math.abs(tie) * Number.EPSILON));
}

async function runNext(view: View): Promise<string> {
  const { entry } = await locate(view, { everywhere: true });
  if (entry?.state !== 'waiting') return MOVED_ON;
  const job = infoOf(entry);
  const queue = view.client.queue(job.queue);
  const [{ dynamic, agingPerMinute = 0 }, [first]] = await Promise.all([
    queue.settings(),
    queue.peek({ limit: 1 }),
  ]);
  if (!dynamic) throw notDynamic(job.queue, 'Running a job next');
  if (!first) return MOVED_ON;
  if (first.id === job.id) return 'It is first in its queue already.';
  const priority = priorityToPass(job, first, agingPerMinute, view.nowMs);
  const changed = await handleOf(view).setPriority(priority, { onlyIfHigher: true });
  return changed ? `It is now first in ${describe(job.queue)}, with priority ${priority}.` : MOVED_ON;
}

export const JOB_ACTIONS = {
  'run-next': { run: runNext },
  'set-priority': {
    async run(view) {
      const typed = view.query.priority ?? '';
      const priority = checked(finiteNumber, numberField(typed) ?? typed, 'Priority');
      const changed = await handleOf(view).setPriority(priority);
      return changed
        ? `Its priority is now ${priority}.`
        : 'Nothing changed: the job has that priority already, or has moved on.';
    },
  },
  retry: { run: async (view) => ((await handleOf(view).retry()) ? 'It is in its queue now.' : MOVED_ON) },
  cancel: {
    question: (view) => ({
      title: 'Cancel this job?',
      detail: `Job ${describe(handleOf(view).id)} will not run again. If it is running, it is told to abort.`,
      yes: 'Cancel the job',
      destroys: true,
    }),
    run: async (view) => ((await handleOf(view).cancel()) ? 'Cancelled the job.' : MOVED_ON),
  },
  delete: {
    question: (view) => ({
      title: 'Delete this job?',
      detail: `This deletes job ${describe(handleOf(view).id)} for good.`,
      yes: 'Delete the job',
      destroys: true,
    }),
    // By its entry and not by its id, which an unreadable entry can't be looked up by.
    async run(view) {
      const { entry } = await locate(view, { everywhere: true });
      if (entry?.state !== 'dead') return MOVED_ON;
      const [isDeleted] = await commitAll(view.client.core, [
        { move: { entry, destination: deletionOf(entry) } },
      ]);
      return isDeleted ? 'Deleted the job.' : MOVED_ON;
    },
  },
} satisfies Record<string, Action>;
