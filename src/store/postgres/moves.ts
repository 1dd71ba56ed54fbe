// Writes destinations and effects for sql/moves/moves.sql.
import type { Destination } from '../../job/destination.ts';
import type { Effect } from '../../job/effect.ts';
import type { StoreOptions } from '../store.ts';
import { fateOf } from '../watching.ts';
import { type Arrival, encodeBatch, inBatches } from './batches.ts';
import { encodeBarrier, encodeCell, encodeJob, encodeUniqueKey } from './wire.ts';

function encodeEffect(effect: Effect): object {
  if (effect.kind === 'put') return { ...effect, cell: encodeCell(effect.cell) };
  if (effect.kind === 'release') return { ...effect, key: encodeUniqueKey(effect.key) };
  return effect.kind === 'leave' ? { ...effect, barrier: encodeBarrier(effect.barrier) } : effect;
}

/** Jobs that are added one after another make batches. */
export function encodeEffects(effects: readonly Effect[] | undefined): object[] | undefined {
  if (!effects) return undefined;
  const encoded: object[] = [];
  const added: Arrival[] = [];
  for (const [index, effect] of effects.entries()) {
    if (effect.kind === 'add') added.push(effect);
    else encoded.push(encodeEffect(effect));
    if (effects[index + 1]?.kind === 'add') continue;
    for (const batch of inBatches(added.splice(0))) encoded.push({ kind: 'add', ...encodeBatch(batch) });
  }
  return encoded;
}

export function encodeDestination(destination: Destination): object {
  const effects = encodeEffects(destination.effects);
  if (destination.to === 'gone') {
    const { kept } = destination;
    return {
      to: kept ? 'kept' : 'gone',
      ...kept,
      job: kept && encodeJob(kept.job),
      fate: fateOf(destination),
      effects,
    };
  }
  const { job } = destination;
  return { ...destination, job: job && encodeJob(job), barrier: job?.barrier, effects };
}

export function encodeDeadSet({ deadSet }: StoreOptions): object {
  return { jobs: deadSet.jobs.most, ageMs: deadSet.ageMs.most };
}
