// Croner matches wall-clock times. This file maps them to instants, and decides what happens when the clocks
// change: a time that is skipped runs at the change, and one that repeats runs once, unless every hour matches.
import { Cron, CronPattern } from 'croner';

/** The first tick after an instant, or `undefined` if there is none. */
export type NextTick = (afterMs: number) => number | undefined;

/** No zone has moved its clocks back by more. */
const LONGEST_FOLD_MS = 3 * 3_600_000;

/** Throws a RangeError for an unknown zone. */
export function offsetsOf(timeZone: string): (atMs: number) => number {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  return (atMs) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(atMs)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  };
}

function firstChange(
  offsetAt: (atMs: number) => number,
  offset: number,
  fromMs: number,
  toMs: number,
): number {
  let [low, high] = [fromMs, toMs];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(middle) === offset) low = middle;
    else high = middle;
  }
  return high;
}

/** Throws for a line that can't be read. */
export function cronTicks(line: string, timeZone: string): NextTick {
  const everyHour = new CronPattern(line).hour.every(Boolean);
  const wallClock = new Cron(line, { utcOffset: 0 });
  const offsetAt = offsetsOf(timeZone);
  const isRepeat = (wallMs: number, atMs: number): boolean => {
    const earlier = offsetAt(atMs - LONGEST_FOLD_MS);
    return wallMs - earlier < atMs && offsetAt(wallMs - earlier) === earlier;
  };

  return (afterMs) => {
    for (let fromMs = afterMs, offset = offsetAt(afterMs); ; ) {
      const wallMs = wallClock.nextRun(new Date(fromMs + offset))?.getTime();
      if (wallMs === undefined) return undefined;
      const atMs = wallMs - offset;
      if (offsetAt(atMs) === offset) {
        if (everyHour || !isRepeat(wallMs, atMs)) return atMs;
        fromMs = atMs;
        continue;
      }
      const changeMs = firstChange(offsetAt, offset, fromMs, atMs);
      offset = offsetAt(changeMs);
      if (wallMs < changeMs + offset) return changeMs;
      fromMs = changeMs - 1;
    }
  };
}
