// The side of the seam that flows use. A job that has stored a step has a journal, under its id: the heads of its steps,
// their values, and those of its children that have not completed. Effects write it (job/effect.ts), and this reads it.
import type { Child } from '../job/effect.ts';
import type { Step } from '../job/steps.ts';
import type { Committer, Entry } from './commit.ts';

export type StoredStep = Omit<Step, 'head'> & { readonly head: string };

export type ChildState = 'pending' | 'failed';

export interface Journals extends Committer {
  /** The next few after this one, in order. None at the end. */
  ids(after: string): Promise<readonly string[]>;
  /** In the order of their numbers. */
  steps(journal: string): Promise<readonly StoredStep[]>;
  /** The values under the first few keys: at least one. */
  values(journal: string, keys: readonly string[]): Promise<readonly (string | undefined)[]>;
  /** Up to `most` children from this position on. */
  children(journal: string, state: ChildState, from: number, most: number): Promise<readonly Child[]>;
  /** Removes a journal of any size, in bounded steps. */
  erase(journal: string): Promise<void>;
  /** The jobs with the first few of these ids: at least one. */
  find(ids: readonly string[]): Promise<readonly (Entry | undefined)[]>;
  /** Those of the jobs that are neither to run nor running. It is quick, and may overlook one for a while. */
  ended(ids: readonly string[]): Promise<readonly string[]>;
}

/** Moving a page of children is one call, which must be short. */
const PAGE = 100;

/** The children from one position to before another, a page at a time. A page's children may change state meanwhile. */
export async function* pagesOfChildren(
  journals: Journals,
  journal: string,
  state: ChildState,
  [from, to]: readonly [number, number] = [0, Infinity],
): AsyncIterable<readonly Child[]> {
  for (let start = from; start < to; ) {
    const page = await journals.children(journal, state, start, PAGE);
    const wanted = page.filter(({ position }) => position < to);
    if (wanted.length > 0) yield wanted;
    start = page.length < PAGE ? to : (page.at(-1) as Child).position + 1;
  }
}

/** The ids of the journals after this one, a page at a time. */
export async function* pagesOfJournals(journals: Journals, after = ''): AsyncIterable<readonly string[]> {
  for (
    let page = await journals.ids(after);
    page.length > 0;
    page = await journals.ids(page.at(-1) as string)
  )
    yield page;
}

export async function stepsOf(journals: Journals, journal: string): Promise<Step[]> {
  return (await journals.steps(journal)).map((step) => ({ ...step, head: JSON.parse(step.head) }));
}
