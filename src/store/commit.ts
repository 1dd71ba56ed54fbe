// The one way to change what is stored, besides adding jobs and exchanging them. Workers and handles both use it.
import type { Destination } from '../job/destination.ts';
import { bytesOfEffects, type Cell, type Effect, type Expectation } from '../job/effect.ts';
import type { Whereabouts } from '../job/info.ts';
import type { StoredJob } from '../job/payload.ts';
import { collected, endOfBatch, inPages } from '../support/batches.ts';
import { CALL_LIMITS } from './limits.ts';

/** A job that was read without being claimed. */
export interface Entry extends Whereabouts {
  readonly payload: string | Buffer;
  /** Where it waits or runs. In other states the payload says. */
  readonly queue?: string;
  readonly workerId?: string;
  /** It runs, and its worker is to abort it. */
  readonly isCancelled?: boolean;
  /** The store's own handle on it. */
  readonly key?: string;
}

/** A `cancelled` job is aborted. One on its `final` run may finish, but counts as cancelled if it would come back. Its hold stands. */
export type Flag = 'cancelled' | 'final';

/** One atomic step. All of it happens, or none. */
export interface Commit {
  readonly expect?: readonly Expectation[];
  /** For a job that is not running. It must still be as it was read. */
  readonly move?: { readonly entry: Entry; readonly destination: Destination };
  /** In place of a move, for a waiting job that keeps its standing. Nothing that orders it may differ, nor its key. */
  readonly rewrite?: { readonly entry: Entry; readonly job: StoredJob };
  /** In place of a move, for a job that is still running and doesn't have the flag yet. */
  readonly flag?: { readonly entry: Entry; readonly as: Flag };
  /** That this lease stands, and its job is not cancelled. With no move, `job` may replace that job's payload. */
  readonly under?: { readonly key: string; readonly token: string; readonly job?: StoredJob };
  readonly effects?: readonly Effect[];
  /** It stores something new, so a store that is full refuses it, as it refuses jobs. Others go on, so that it drains. */
  readonly needsRoom?: boolean;
}

/** About how many bytes it carries. */
function bytesOfCommit({ expect = [], move, rewrite, under, effects }: Commit): number {
  let bytes = bytesOfEffects(effects) + bytesOfEffects(move?.destination.effects);
  for (const part of [move, move?.destination, rewrite, under, ...expect]) {
    if (!part) continue;
    if ('entry' in part) bytes += part.entry.payload.length;
    if ('job' in part) bytes += part.job?.payload.length ?? 0;
    if ('value' in part) bytes += part.value?.length ?? 0;
  }
  return bytes;
}

export type CellValue = readonly [key: string, value: string];

export interface Cells {
  read(cells: readonly Cell[]): Promise<readonly (string | undefined)[]>;
  /** The first few of a group's cells after a key, in the order of the keys' bytes. None at the end. */
  page(group: string, after: string): Promise<readonly CellValue[]>;
  /** Some of a group's cells that are due, earliest first, and when the one after them is. */
  due(group: string, nowMs: number): Promise<Due<CellValue>>;
}

export interface Due<Item> {
  readonly items: readonly Item[];
  readonly nextAtMs?: number;
}

/** The first release keeps this group too, in a table or a hash of its own. */
export const WORKERS_SCHEDULES = 'schedules';

export interface Committer {
  /** Makes each commit at most once, in order. Says which ones happened. */
  commit(commits: readonly Commit[]): Promise<readonly boolean[]>;
  readonly cells: Cells;
}

/** A store's `commit`, from one that is given a bounded call and may get through only its first few. */
export function inSteps(commitSome: Committer['commit']): Committer['commit'] {
  const step = (some: Commit[]): Promise<readonly boolean[]> =>
    commitSome(some.slice(0, endOfBatch(some, 0, CALL_LIMITS, bytesOfCommit)));
  return (commits) => collected(inPages(commits, CALL_LIMITS.jobs, step));
}

/** A group's cells after a key, a page at a time. */
export async function* pagesOfGroup(
  cells: Cells,
  group: string,
  after = '',
): AsyncIterable<readonly CellValue[]> {
  for (let page = await cells.page(group, after); page.length > 0; ) {
    yield page;
    page = await cells.page(group, (page.at(-1) as CellValue)[0]);
  }
}
