// The side of the seam that `watch` and `result` use. A store only says where to look: the caller polls behind its hints.
import type { Destination } from '../job/destination.ts';
import type { Fate } from '../job/lineage.ts';

/** How long a job stays marked as watched. */
export const WATCH_MS = 60_000;

export type Glance =
  /** `stamp` is short, and differs whenever the job's state or progress does. */
  | { readonly kind: 'live'; readonly stamp: string }
  /** It is dead, kept or gone. `fate` is known if it went while it was marked. */
  | { readonly kind: 'ended'; readonly fate?: Fate | 'completed' }
  /** Only a scan can find it. */
  | { readonly kind: 'unknown' };

/** These jobs may have changed, or with no `ids` any may have. They may be jobs that only others watch. */
export type WatchHint = (ids?: readonly string[]) => void;

export interface Watch {
  /** Marks jobs for `WATCH_MS`. Whoever changes the state or progress of a marked job tells every watch. */
  mark(ids: readonly string[]): Promise<void>;
  /** A look at many jobs that reads no payload. */
  glance(ids: readonly string[]): Promise<readonly Glance[]>;
  /** Whether hints arrive. While they don't, the caller polls quickly. A hint with no ids follows each change of this. */
  readonly isListening: boolean;
  close(): void;
}

/** What a store is to remember of a marked job that moves there. */
export function fateOf(destination: Destination): Fate | 'completed' | undefined {
  return destination.to === 'gone' ? (destination.fate ?? 'completed') : undefined;
}
