// What a store can check and do in the same atomic step as it stores or moves a job. Keys, sequences, schedules and
// flows are made of these, so no store knows their rules.
import type { StoredJob } from './payload.ts';

/** Names a piece of text in the store. Any text is a `key`. A group exists only while it has cells. */
export interface Cell {
  readonly group: string;
  readonly key: string;
  /** It is written with a `forMs`, and can't be listed. */
  readonly expires?: true;
}

/** A job that a parent made, and where it stands in the parent's journal (store/journals.ts). */
export interface Child {
  readonly position: number;
  readonly id: string;
}

export type Expectation =
  /** With no `value`, that there is no such cell. */
  | { readonly kind: 'cell'; readonly cell: Cell; readonly value?: string }
  /** That the unique key was last taken by this job. */
  | { readonly kind: 'holder'; readonly key: string; readonly id: string }
  /** With no `head`, that the journal has no such step. */
  | { readonly kind: 'step'; readonly journal: string; readonly step: number; readonly head?: string };

type JournalEffect = { readonly journal: string } & JournalChange;

type JournalChange =
  /** Writes a step's head, and with a `key` a value too. */
  | {
      readonly kind: 'record';
      readonly step: number;
      readonly head: string;
      readonly key?: string;
      readonly value?: string;
    }
  /** Lists children as pending, each in place of any that failed at its position. */
  | { readonly kind: 'enlist'; readonly children: readonly Child[] }
  /**
   * For a child that is listed: writes a value, and lists the child as failed or not at all. If that leaves a suspended
   * parent with nothing to wait for, it resumes. A value that is there stays unless the parent waits for that step,
   * since the handler may have been given it.
   */
  | (Child & {
      readonly kind: 'report';
      readonly failed?: true;
      readonly key: string;
      readonly value: string;
    })
  /** Lists a failed child as pending again. */
  | (Child & { readonly kind: 'reopen' })
  /** Removes values. */
  | { readonly kind: 'forget'; readonly keys: readonly string[] }
  /** For a journal that is small enough for one call. */
  | { readonly kind: 'erase' };

export type Effect =
  | JournalEffect
  /** Stores a new job. It takes its unique key only if that is free. */
  | { readonly kind: 'add'; readonly job: StoredJob; readonly dueAtMs?: number }
  /** Writes a cell, or with no `value` removes it. From `dueAtMs` on, it is among those of its group that are due. */
  | {
      readonly kind: 'put';
      readonly cell: Cell;
      readonly value?: string;
      readonly dueAtMs?: number;
      readonly forMs?: number;
    }
  /** Frees a unique key, if the job still holds it. */
  | { readonly kind: 'release'; readonly key: string; readonly id: string }
  /** For a job that is not blocked. If it is the first at the barrier, the next goes on to its queue or the schedule. */
  | { readonly kind: 'leave'; readonly barrier: string; readonly id: string };

/** About how many bytes they carry. */
export function bytesOfEffects(effects: readonly Effect[] = []): number {
  let bytes = 0;
  for (const effect of effects) {
    if (effect.kind === 'add') bytes += effect.job.payload.length;
    else if ('value' in effect) bytes += effect.value?.length ?? 0;
  }
  return bytes;
}
