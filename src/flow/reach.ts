// What each kind of errand (job/errand.ts) does to a parent's children. Each can be done twice, or by two at once.
// It goes one level down: a child that is a parent too gets an errand of its own, in the commit that changes it.
import { ended, inPlace, keepMsOf, removed } from '../job/destination.ts';
import type { Child } from '../job/effect.ts';
import { type Errand, errand } from '../job/errand.ts';
import { isLive } from '../job/info.ts';
import { inheritsPriority, isFlow, parentIdOf } from '../job/lineage.ts';
import { edited } from '../job/payload.ts';
import type { Commit } from '../store/commit.ts';
import { type ChildState, type Journals, pagesOfChildren } from '../store/journals.ts';
import { exists, findJob, type FoundJob, foundPages } from './found.ts';

export interface Reaching {
  readonly journals: Journals;
  readonly nowMs: number;
  commit(commits: readonly Commit[]): Promise<readonly boolean[]>;
  isDynamic(queue: string): Promise<boolean>;
}

type Decide = (child: FoundJob) => Commit | undefined | Promise<Commit | undefined>;

const RUNNING_AGAIN_MS = 1000;
/** The longer a parent has been dead, the less often it is asked whether it has been trimmed. */
const DEAD_AGAIN_MS = { least: 2000, most: 300_000 };

/** Cancels a job that is live. Until a running one has ended, its children go ahead of it. */
export function cancelling(
  { entry, job }: FoundJob,
  kind: 'cancel' | 'delete' = 'cancel',
): Commit | undefined {
  if (entry.state !== 'running')
    return { move: { entry, destination: ended(job, 'cancelled', keepMsOf(job)) } };
  if (entry.isCancelled) return undefined;
  return { flag: { entry, as: 'cancelled' }, ...(isFlow(job) && { effects: [errand(kind, job.id)] }) };
}

/** For a job that is not running. `isOwn` is for a priority that was asked of this job, which then inherits no other. */
export function prioritizing({ entry, job }: FoundJob, priority: number, isOwn: boolean): Commit {
  const edits = { priority: String(priority), ...(isOwn && { fairturn_inherits: undefined }) };
  const move = { entry, destination: inPlace(edited(job, edits), entry) };
  return isFlow(job) ? { move, effects: [errand('priority', job.id)] } : { move };
}

/** A child that moves after it is read is read again. */
async function changeChildren(
  reaching: Reaching,
  id: string,
  states: readonly ChildState[],
  decide: Decide,
): Promise<void> {
  const changeSome = async (children: readonly Child[]): Promise<Child[]> => {
    const missed: Child[] = [];
    for await (const page of foundPages(reaching.journals, children)) {
      const plans: { child: Child; commit: Commit }[] = [];
      for (const found of page) {
        const commit = found.job && (await decide(found));
        if (commit) plans.push({ child: found.item, commit });
      }
      const made = await reaching.commit(plans.map(({ commit }) => commit));
      missed.push(...plans.filter((_, index) => !made[index]).map(({ child }) => child));
    }
    return missed;
  };
  for (const state of states) {
    for await (const page of pagesOfChildren(reaching.journals, id, state))
      for (let open = page; open.length > 0; ) open = await changeSome(open);
  }
}

const cancelChild: Decide = (child) => {
  if (isLive(child.entry.state)) return cancelling(child);
  return exists(child) && isFlow(child.job) ? { effects: [errand('cancel', child.job.id)] } : undefined;
};

const deleteChild: Decide = (child) => {
  const { entry, job } = child;
  if (entry.state === 'running') return cancelling(child, 'delete');
  return exists(child) ? { move: { entry, destination: removed(job) } } : undefined;
};

async function end(reaching: Reaching, id: string, decide: Decide): Promise<undefined> {
  await changeChildren(reaching, id, ['pending', 'failed'], decide);
  // One that still runs leaves another errand when it ends, and one that is dead may be retried.
  if (!exists(await findJob(reaching.journals, id))) await reaching.journals.erase(id);
  return undefined;
}

async function close(reaching: Reaching, id: string): Promise<number | undefined> {
  const { journals, nowMs } = reaching;
  const parent = await findJob(journals, id);
  if (!exists(parent)) {
    await changeChildren(reaching, id, ['pending'], (child) =>
      isLive(child.entry.state) ? cancelling(child) : undefined,
    );
    await journals.erase(id);
    return undefined;
  }
  // Nothing tells of a trim, so a dead parent is watched for as long as it has children to cancel.
  const { state, atMs = nowMs } = parent.entry;
  if (state !== 'dead' || (await journals.children(id, 'pending', 0, 1)).length === 0) return undefined;
  return Math.min(DEAD_AGAIN_MS.least + Math.max(0, nowMs - atMs) / 10, DEAD_AGAIN_MS.most);
}

/** A running job can't be changed, so its children take the priority that it is to have. */
async function priorityFor(journals: Journals, found: FoundJob): Promise<number> {
  for (let { job } = found; ; ) {
    const parent = inheritsPriority(job) ? await findJob(journals, parentIdOf(job) ?? '') : undefined;
    if (parent?.entry.state !== 'running') return (parent?.job ?? job).priority;
    job = parent.job;
  }
}

async function prioritize(reaching: Reaching, id: string): Promise<number | undefined> {
  const parent = await findJob(reaching.journals, id);
  if (!exists(parent)) return undefined;
  const priority = await priorityFor(reaching.journals, parent);
  const isRunning = parent.entry.state === 'running';
  const isBehind = priority !== parent.job.priority;
  // That leaves a new errand for its children.
  if (isBehind && !isRunning)
    return (await reaching.commit([prioritizing(parent, priority, false)]))[0] ? undefined : 0;

  await changeChildren(reaching, id, ['pending', 'failed'], async (child) => {
    const { entry, job } = child;
    const follows = exists(child) && inheritsPriority(job) && job.priority !== priority;
    if (!follows || !(await reaching.isDynamic(job.queue))) return undefined;
    return entry.state === 'running'
      ? { effects: [errand('priority', job.id)] }
      : prioritizing(child, priority, false);
  });
  return isBehind ? RUNNING_AGAIN_MS : undefined;
}

/** Gives how long to wait before doing it again, unless it is done. */
export function reach(reaching: Reaching, { kind, id }: Errand): Promise<number | undefined> {
  if (kind === 'priority') return prioritize(reaching, id);
  if (kind === 'close') return close(reaching, id);
  return end(reaching, id, kind === 'cancel' ? cancelChild : deleteChild);
}
