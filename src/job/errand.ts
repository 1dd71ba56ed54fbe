// What happens to a parent may have to reach any number of descendants, which no one step can do. So that step stores an
// errand: a cell that stays due until someone has carried it out. See flow/errands.ts.
import type { Cell, Effect } from './effect.ts';

export const ERRANDS = 'errands';

/** `close` is for any other ending: it cancels the children of a parent that is gone, and erases its journal. */
export type ErrandKind = 'cancel' | 'delete' | 'priority' | 'close';

export interface Errand {
  readonly kind: ErrandKind;
  /** The parent's. */
  readonly id: string;
}

export function cellOf({ kind, id }: Errand): Cell {
  return { group: ERRANDS, key: `${kind}:${id}` };
}

export function errandAt(key: string): Errand {
  const colon = key.indexOf(':');
  return { kind: key.slice(0, colon) as ErrandKind, id: key.slice(colon + 1) };
}

export function errand(kind: ErrandKind, id: string): Effect {
  return { kind: 'put', cell: cellOf({ kind, id }), value: 'new', dueAtMs: 0 };
}

/** The errand that an effect stores, if it does. */
export function errandIn(effect: Effect): Errand | undefined {
  return effect.kind === 'put' && effect.cell.group === ERRANDS ? errandAt(effect.cell.key) : undefined;
}
