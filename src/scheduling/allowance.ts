// For each kind of limit, the earliest that it lets the nth job from now start, if there is always a job waiting.
import type { WindowLimit } from './limits.ts';
import type { Spending } from './outlook.ts';

/** Gives a time for each `n` from 1. It never falls as `n` rises. */
export type Allowance = (n: number) => number;

/** When the window has room for `amount`, or 0 if it has now. More than the whole limit fits once it is empty. */
export function roomAt({ max, perMs }: WindowLimit, spending: Spending, amount: number): number {
  let surplus = spending.used + Math.min(amount, max) - max;
  let unread = spending.used;
  let lastMs = spending.newestMs;
  if (surplus <= 0 || amount === 0) return 0;
  for (const { at, count } of spending.oldest) {
    if (count >= surplus) return at + perMs;
    surplus -= count;
    unread -= count;
    lastMs = at;
  }
  return lastMs + ((spending.newestMs - lastMs) * surplus) / unread + perMs;
}

/** Each job spends `cost`, and none starts before `fromMs`. Whatever starts in one window starts again in each that follows. */
export function byWindow(limit: WindowLimit, spending: Spending, cost: number, fromMs: number): Allowance {
  if (cost === 0) return () => fromMs;
  const perWindow = Math.max(1, Math.floor(limit.max / cost));
  return (n) => {
    const windows = Math.ceil(n / perWindow) - 1;
    const inLast = n - windows * perWindow;
    return Math.max(fromMs, roomAt(limit, spending, inLast * cost)) + windows * limit.perMs;
  };
}

/** The jobs that hold the other slots are taken to be half done. */
export function bySlots(slots: number, free: number, runMs: number, fromMs: number): Allowance {
  return (n) => (n <= free ? fromMs : fromMs + ((n - free / 2 - 0.5) * runMs) / slots);
}

/** `pace` is in starts per millisecond. */
export function byPace(pace: number, fromMs: number): Allowance {
  return (n) => fromMs + (n - 0.5) / pace;
}

export function byAll(allowances: readonly (Allowance | undefined)[], fromMs: number): Allowance {
  return (n) => allowances.reduce((latest, allowance) => Math.max(latest, allowance?.(n) ?? 0), fromMs);
}

/** How many of `jobs` it lets start by a time. */
export function startsBy(allowance: Allowance, jobs: number, atMs: number): number {
  if (jobs === 0 || allowance(jobs) <= atMs) return jobs;
  let [low, high] = [0, jobs - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (allowance(middle) <= atMs) low = middle;
    else high = middle - 1;
  }
  return low;
}
