import { formatDuration } from '../../support/duration.ts';

/** "5 min ago" or "in 30 s". */
export function fromNow(time: Date | undefined): string | undefined {
  if (!time) return undefined;
  const aheadMs = time.getTime() - Date.now();
  return aheadMs > 0 ? `in ${formatDuration(aheadMs)}` : `${formatDuration(-aheadMs)} ago`;
}

/** "2030-01-31T09:00:00Z". */
export function toTheSecond(time: Date | undefined): string | undefined {
  // Another program may have written a time that no Date can hold.
  return (time?.toJSON() as string | null | undefined)?.replace(/\.\d+/, '');
}

/** "2030-01-31T09:00:00Z (in 30 s)". */
export function exactly(time: Date | undefined): string | undefined {
  const text = toTheSecond(time);
  return text && `${text} (${fromNow(time)})`;
}
