// Turns the endings of jobs into what lua/settle.lua reads. The commonest kinds have short forms, since Lua pays for each field.
import { type Destination, GONE } from '../../job/destination.ts';
import type { Effect } from '../../job/effect.ts';
import type { Settlement } from '../session.ts';
import type { StoreOptions } from '../store.ts';
import { encodeDestination, type Payloads, recordKey, tenantName } from './request.ts';

/** The effect of a job that goes, and does nothing else. */
function onlyEffectOf(destination: Destination): Effect | undefined {
  const { to, effects } = destination;
  return to === 'gone' && !destination.kept && !destination.fate && effects?.length === 1
    ? effects[0]
    : undefined;
}

/** A job that just goes needs only its key, its token and any barrier or result. Any other has a move, under its index from 1. */
export function encodeSettlements(
  settlements: readonly Settlement[],
  payloads: Payloads,
  deadSet: StoreOptions['deadSet'],
): object {
  if (settlements.length === 0) return {};
  let moves: Record<number, object> | undefined;
  let leaves: (string | false)[] | undefined;
  let results: ([journal: string, key: string, value: number] | false)[] | undefined;
  settlements.forEach(({ destination, cancelled, unstarted, hold }, index) => {
    const isUsual = !cancelled && !unstarted;
    if (isUsual && destination === GONE) return;
    const effect = isUsual ? onlyEffectOf(destination) : undefined;
    if (effect?.kind === 'leave') (leaves ??= settlements.map(() => false))[index] = effect.barrier;
    else if (effect?.kind === 'report' && !effect.failed) {
      results ??= settlements.map(() => false);
      results[index] = [recordKey(effect.journal), effect.key, payloads.add(effect.value)];
    } else {
      moves ??= {};
      moves[index + 1] = {
        ...encodeDestination(destination, payloads),
        cancelled,
        unstarted,
        hold: hold && { ...hold, tenant: tenantName(hold.tenant) },
      };
    }
  });
  const keys = settlements.map(({ lease }) => lease.key);
  const tokens = settlements.map(({ lease }) => lease.token);
  // Jobs that end together often came from one claim.
  while (tokens.length > 1 && tokens.at(-1) === tokens.at(-2)) tokens.pop();
  return {
    keys,
    tokens,
    hasRepeats: (keys.length > 1 && new Set(keys).size < keys.length) || undefined,
    noTenants: settlements.every(({ lease }) => lease.hasNoTenant) || undefined,
    leaves,
    results,
    moves,
    deadSet: moves && deadSet,
  };
}
