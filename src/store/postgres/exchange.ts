// Writes the settlements of an exchange, and reads its reply. See sql/calls/exchange.sql.
import type { Supply } from '../../scheduling/walk.ts';
import type { Exchange, Lease, Refusal, Settlement } from '../session.ts';
import type { StoreOptions } from '../store.ts';
import { fateOf } from '../watching.ts';
import { encodeDeadSet, encodeDestination } from './moves.ts';
import { encodeTenant } from './wire.ts';

/** How soon a worker that found nothing asks again, while a transaction that it won't hear of is open. */
const LOOK_AGAIN_MS = 50;

type SentLease = readonly [key: string, payload: string];

interface SentOffer {
  readonly queue: string;
  readonly end: Supply['end'];
  readonly retryInMs: number | null;
}

export interface ExchangeReply {
  /** The refusals of those that just complete, or null if there is none. */
  readonly gone: readonly (Refusal | null)[] | null;
  /** The same for the others. */
  readonly refused: readonly (Refusal | null)[] | null;
  readonly offers?: readonly SentOffer[] | null;
  /** Some of the leases of an offer, which is counted from 1. */
  readonly takes?: readonly (readonly [offer: number, leases: readonly SentLease[] | null])[] | null;
  readonly mustLookAgain?: boolean;
}

function justCompletes({ destination, cancelled, unstarted, hold }: Settlement): boolean {
  return fateOf(destination) === 'completed' && !destination.effects && !cancelled && !unstarted && !hold;
}

function encodeSettlement({ lease, destination, cancelled, unstarted, hold }: Settlement): object {
  return {
    key: lease.key,
    token: lease.token,
    destination: encodeDestination(destination),
    cancelled: cancelled || undefined,
    unstarted: unstarted || undefined,
    hold: hold && { tenant: encodeTenant(hold.tenant), untilMs: hold.untilMs },
  };
}

function encodeCompleted(settlements: readonly Settlement[]): object {
  const kept = settlements.flatMap(({ lease: { key: id, token, queue }, destination }) => {
    if (destination.to !== 'gone' || !destination.kept) return [];
    const { forMs, result, job } = destination.kept;
    return [{ id, token, queue, forMs, result, payload: job.payload }];
  });
  return {
    keys: settlements.map(({ lease }) => lease.key),
    tokens: settlements.map(({ lease }) => lease.token),
    kept: kept.length > 0 ? kept : undefined,
  };
}

export function encodeSettlements(settlements: readonly Settlement[], options: StoreOptions): object {
  const completed = settlements.filter(justCompletes);
  const others = settlements.filter((each) => !justCompletes(each));
  return {
    gone: completed.length > 0 ? encodeCompleted(completed) : undefined,
    ...(others.length > 0 && { settlements: others.map(encodeSettlement), deadSet: encodeDeadSet(options) }),
  };
}

export function exchangeOf(
  reply: ExchangeReply,
  settlements: readonly Settlement[],
  token: string,
): Exchange {
  const refused = new Map<number, Refusal>();
  let [gone, others] = [0, 0];
  for (const [index, settlement] of settlements.entries()) {
    const refusal = justCompletes(settlement) ? reply.gone?.[gone++] : reply.refused?.[others++];
    if (refusal) refused.set(index, refusal);
  }

  const offers = (reply.offers ?? []).map(({ queue, end, retryInMs }) => ({
    queue,
    end,
    leases: [] as Lease[],
    retryInMs: reply.mustLookAgain
      ? Math.min(retryInMs ?? Infinity, LOOK_AGAIN_MS)
      : (retryInMs ?? undefined),
  }));
  for (const [number, taken] of reply.takes ?? []) {
    const { queue, leases } = offers[number - 1] as (typeof offers)[0];
    for (const [key, payload] of taken ?? []) leases.push({ key, token, queue, payload });
  }
  return { refused, offers: new Map(offers.map((offer) => [offer.queue, offer])) };
}
