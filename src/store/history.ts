// History is sums, in buckets of time. A store adds them up and reads them back, and knows nothing of what a series is.

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** Each length of bucket, and for how long after its end a store keeps one. */
export const SPANS = [
  { spanMs: MINUTE_MS, keptMs: 24 * HOUR_MS },
  { spanMs: HOUR_MS, keptMs: 30 * 24 * HOUR_MS },
] as const;

export const SUMS = ['completed', 'failed', 'dead', 'waitedMs', 'ranMs'] as const;
export type Sums = Record<(typeof SUMS)[number], number>;

/** What a heartbeat adds to one series of one bucket. */
export interface Tally extends Sums {
  readonly spanMs: number;
  readonly fromMs: number;
  readonly series: string;
  /** The tally is dropped if its bucket has this many series already, and not this one. */
  readonly room: number;
}

/** JSON, which has no NUL and keeps any two names apart. */
export function seriesOf(queue: string | undefined, name: string | undefined): string {
  return JSON.stringify([queue ?? null, name ?? null]);
}
