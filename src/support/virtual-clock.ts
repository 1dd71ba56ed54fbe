import type { Clock } from './clock.ts';

interface Timer {
  readonly atMs: number;
  readonly callback: () => void;
}

/** A clock that moves only when it is told to. Timers for the same moment fire in the order they were set. */
export class VirtualClock implements Clock {
  #nowMs: number;
  /** Latest first. */
  readonly #timers: Timer[] = [];

  constructor(nowMs: number) {
    this.#nowMs = nowMs;
  }

  now(): number {
    return this.#nowMs;
  }

  after(ms: number, callback: () => void): () => void {
    const timers = this.#timers;
    const timer = { atMs: this.#nowMs + Math.max(0, ms), callback };
    timers.splice(timers.findLastIndex(({ atMs }) => atMs > timer.atMs) + 1, 0, timer);
    return () => {
      const index = timers.lastIndexOf(timer);
      if (index >= 0) timers.splice(index, 1);
    };
  }

  /** Moves to the next timer and fires all that are due then. With none by `limitMs`, moves there and gives false. */
  step(limitMs: number): boolean {
    const timers = this.#timers;
    const nextAtMs = timers.at(-1)?.atMs ?? Infinity;
    this.#nowMs = Math.max(this.#nowMs, Math.min(nextAtMs, limitMs));
    if (nextAtMs > limitMs) return false;
    while (timers.at(-1)?.atMs === nextAtMs) timers.pop()?.callback();
    return true;
  }
}
