// Follows a suspended parent down to a job that it waits for, and that waits for no child itself.
import { type FoundJob, foundPages } from '../flow/found.ts';
import { spanOf } from '../flow/journal.ts';
import { isLive } from '../job/info.ts';
import { awaitedBy } from '../job/lineage.ts';
import type { ChildrenHead, Step } from '../job/steps.ts';
import { type Journals, stepsOf } from '../store/journals.ts';
import { count, describe } from '../support/describe.ts';

const SAMPLE = 20;
const MOST_LEVELS = 100;

export interface Descent {
  /** What the parent waits for, and which of its descendants is `leaf`. */
  readonly message: string;
  readonly leaf?: FoundJob;
}

export function isSuspended({ entry, job }: FoundJob): boolean {
  return entry.state === 'blocked' && awaitedBy(job) !== undefined;
}

async function awaitedSteps(journals: Journals, { job }: FoundJob): Promise<Step<ChildrenHead>[]> {
  const awaited = new Set(awaitedBy(job));
  const steps = await stepsOf(journals, job.id);
  return steps.filter(({ number, pending }) => awaited.has(number) && pending > 0) as Step<ChildrenHead>[];
}

/** One that is not running says more about why the flow takes time. */
async function childToFollow(
  journals: Journals,
  { job }: FoundJob,
  step: number,
): Promise<FoundJob | undefined> {
  const [from, to] = spanOf(step);
  const children = (await journals.children(job.id, 'pending', from, SAMPLE)).filter(
    ({ position }) => position < to,
  );
  let running: FoundJob | undefined;
  for await (const page of foundPages(journals, children)) {
    for (const found of page) {
      if (found.job && found.entry.state === 'running') running ??= found;
      else if (found.job && isLive(found.entry.state)) return found;
    }
  }
  return running;
}

function waitIn([{ head, pending }, ...others]: [Step<ChildrenHead>, ...Step[]]): string {
  const [left, total] = [pending, head.total].map((amount) => amount.toLocaleString('en-US'));
  const children = head.kind === 'child' ? 'the child' : `${left} of the ${total} children`;
  const more = others.length > 0 ? `, and for ${count(others.length, 'other step')}` : '';
  return `It waits for ${children} of ${describe(head.name)}${more}.`;
}

/** `undefined` if the parent has resumed since it was read. */
export async function descend(journals: Journals, parent: FoundJob): Promise<Descent | undefined> {
  const [step, ...others] = await awaitedSteps(journals, parent);
  if (!step) return undefined;
  const wait = waitIn([step, ...others]);
  const child = await childToFollow(journals, parent, step.number);
  if (!child) {
    const [now] = await awaitedSteps(journals, parent);
    if (now?.number !== step.number || now.pending !== step.pending) return { message: wait };
    return {
      message: `${wait} What it waits for is missing, as when Ruby has run it. A worker counts that as failed within ten minutes.`,
    };
  }

  let [leaf, levels] = [child, 0];
  while (isSuspended(leaf) && levels < MOST_LEVELS) {
    const [next] = await awaitedSteps(journals, leaf);
    const below = next && (await childToFollow(journals, leaf, next.number));
    if (!below) break;
    [leaf, levels] = [below, levels + 1];
  }
  const named = ({ job }: FoundJob): string => `${job.name} ${job.id}`;
  const depth = levels > 1 ? `, ${levels} levels down` : '';
  const further = levels > 0 ? `, which waits for ${named(leaf)}${depth}` : '';
  const message = `${wait} ${step.pending === 1 ? 'That' : 'One'} is ${named(child)}${further}.`;
  return isSuspended(leaf) ? { message } : { message, leaf };
}
