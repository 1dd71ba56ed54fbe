// Imported, because a test runner's fake timers replace the global.
import { performance } from 'node:perf_hooks';
import { type ServerClock, systemClock } from '../support/clock.ts';

/** Clocks that agree this well are taken to agree, so that as a rule `now` is `Date.now()` itself. */
const TOLERANCE_MS = 250;

export class SyncedClock implements ServerClock {
  offsetMs = 0;
  readonly #ask: () => Promise<unknown>;
  #isSet = false;
  #asking: Promise<unknown> | undefined;
  /** The wall clock less the steady one. It changes only when the first jumps, or the machine sleeps. */
  #originMs = Date.now() - performance.now();

  /** `ask` makes a call that uses `timing`. */
  constructor(ask: () => Promise<unknown>) {
    this.#ask = ask;
  }

  get isSet(): boolean {
    return this.#isSet;
  }

  now(): number {
    const wallMs = Date.now();
    const jumpMs = Math.round(wallMs - performance.now() - this.#originMs);
    if (Math.abs(jumpMs) > TOLERANCE_MS) {
      this.#originMs += jumpMs;
      // Until the server is heard again, the steady clock is believed.
      this.offsetMs -= jumpMs;
      this.#isSet = false;
    }
    return wallMs + this.offsetMs;
  }

  after(ms: number, callback: () => void): () => void {
    return systemClock.after(ms, callback);
  }

  async set(): Promise<void> {
    if (!this.#isSet) await (this.#asking ??= this.#ask().finally(() => (this.#asking = undefined)));
  }

  /** Call this before a request. Call what it returns with the server's time in the reply. */
  timing(): (serverMs: number) => void {
    const sentAt = performance.now();
    return (serverMs) => {
      const wallMs = this.now() - this.offsetMs;
      // The server read its clock at some moment of the round trip.
      const least = serverMs - wallMs;
      const most = least + performance.now() - sentAt;
      const fits = (offsetMs: number): boolean =>
        offsetMs > least - TOLERANCE_MS && offsetMs < most + TOLERANCE_MS;
      if (!fits(this.offsetMs)) this.offsetMs = fits(0) ? 0 : least;
      else if (Math.abs(this.offsetMs) < TOLERANCE_MS && fits(0)) this.offsetMs = 0;
      this.#isSet = true;
    };
  }
}
