const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;
type Unit = keyof typeof UNIT_MS;

/** A number with a unit, such as `'250ms'`, `'30s'`, `'5m'`, `'2h'` or `'1d'`; or 0. */
export type Duration = `${number}${Unit}` | 0;

/** A hundred years: far enough for any job, and near enough that a due time is still a valid `Date`. */
const LONGEST_MS = 36_525 * UNIT_MS.d;

/** Milliseconds, or `undefined` for anything that is not a duration. */
export function parseDuration(value: unknown): number | undefined {
  if (value === 0) return 0;
  const match = typeof value === 'string' && /^(\d+(?:\.\d+)?|\.\d+) ?(ms|s|m|h|d)$/.exec(value.trim());
  if (!match) return undefined;
  // The last digit of a binary product is noise: 4096.801 * 1000 is 4096801.0000000005.
  const ms = Number((Number(match[1]) * UNIT_MS[match[2] as Unit]).toPrecision(15));
  return ms <= LONGEST_MS ? ms : undefined;
}

/** For people: "850 ms", "1.5 s", "12 min". */
export function formatDuration(ms: number): string {
  const rounded = (amount: number): number => Number(amount.toFixed(amount < 10 ? 1 : 0));
  if (ms < UNIT_MS.s) return `${Math.round(ms)} ms`;
  if (ms < 2 * UNIT_MS.m) return `${rounded(ms / UNIT_MS.s)} s`;
  if (ms < 2 * UNIT_MS.h) return `${rounded(ms / UNIT_MS.m)} min`;
  if (ms < 2 * UNIT_MS.d) return `${rounded(ms / UNIT_MS.h)} h`;
  return `${rounded(ms / UNIT_MS.d)} days`;
}
