// What lua/history.lua reads and gives.
import { SPANS, SUMS, type Sums, type Tally } from '../history.ts';
import type { Buckets, Records } from '../inspection.ts';
import type { Server } from './server.ts';

/** By bucket. */
export function encodeTallies(tallies: readonly Tally[], nowMs: number): object[] {
  return SPANS.flatMap(({ spanMs, keptMs }) => {
    const ofSpan = tallies.filter((tally) => tally.spanMs === spanMs);
    return [...new Set(ofSpan.map(({ fromMs }) => fromMs))].map((fromMs) => ({
      spanMs,
      fromMs,
      forMs: Math.ceil(fromMs + spanMs + keptMs - nowMs),
      tallies: ofSpan
        .filter((tally) => tally.fromMs === fromMs)
        .map((tally) => [tally.series, tally.room, SUMS.map((sum) => tally[sum])]),
    }));
  });
}

export async function readHistory(
  server: Server,
  series: string,
  buckets: Buckets,
): ReturnType<Records['history']> {
  const { found = [] } = await server.run('history', { series, ...buckets });
  return found.map(({ fromMs, sums }) => ({
    fromMs,
    ...(Object.fromEntries(SUMS.map((sum, index) => [sum, sums[index]])) as Sums),
  }));
}
