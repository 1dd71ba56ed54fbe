// Each step of a flow has a head in the job's journal: JSON that says what the step is, and how far it has got.

export const FLOW_LIMITS = { steps: 1000, children: 100_000, valueBytes: 64 * 1024 * 1024 } as const;

export interface ChildrenHead {
  readonly kind: 'child' | 'children';
  readonly name: string;
  readonly job: string;
  readonly total: number;
  /** How many have been created. */
  readonly made: number;
  readonly settled?: true;
  /** The handler was given this many failures, so they are final. The step's value lists their indexes. */
  readonly sealed?: number;
  /** Those failures killed the job. Once it is retried, the failed children run again, from this index on. */
  readonly rerun?: number;
}

export type Head =
  | { readonly kind: 'step'; readonly name: string }
  | { readonly kind: 'sleep'; readonly name: string; readonly untilMs: number }
  | ChildrenHead;

export interface Step<Kind extends Head = Head> {
  readonly number: number;
  readonly head: Kind;
  /** How many of its children have not ended, and how many have ended without completing. */
  readonly pending: number;
  readonly failed: number;
}

export interface StepInfo {
  name: string;
  state: 'pending' | 'completed' | 'failed';
  /** These three count the children of `child` or `children`. */
  total?: number;
  completed?: number;
  failed?: number;
}

/** The key of a step's own value. */
export function valueKey(step: number): string {
  return `step ${step}`;
}

/** Whether the outcome of each child is known, and can be given to the handler. */
export function hasEnded({ head, pending }: Step<ChildrenHead>): boolean {
  if (head.rerun !== undefined) return false;
  return head.sealed !== undefined || (head.made === head.total && pending === 0);
}

export function stepInfo({ head, ...counts }: Step, nowMs: number): StepInfo {
  const { name } = head;
  if (head.kind === 'step') return { name, state: 'completed' };
  if (head.kind === 'sleep') return { name, state: head.untilMs > nowMs ? 'pending' : 'completed' };
  const { total, made, sealed, rerun, settled } = head;
  const { pending, failed } = sealed && rerun === undefined ? { pending: 0, failed: sealed } : counts;
  const state = made < total || pending > 0 ? 'pending' : failed > 0 && !settled ? 'failed' : 'completed';
  return { name, state, total, completed: made - pending - failed, failed };
}
