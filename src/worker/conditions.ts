import { clearTimeout, setTimeout } from 'node:timers';

/** Lets one part of a worker wait for a state of the others, with no polling. */
export class Conditions {
  readonly #waiters = new Set<() => void>();

  /** Resolves to true once `holds` does, or to false if `signal` aborts first. */
  until(holds: () => boolean, signal: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const check = (): void => {
        const held = holds();
        if (!held && !signal.aborted) return;
        this.#waiters.delete(check);
        signal.removeEventListener('abort', check);
        resolve(held);
      };
      this.#waiters.add(check);
      signal.addEventListener('abort', check);
      check();
    });
  }

  /** As `until`, for at most `ms`. */
  async within(ms: number, holds: () => boolean): Promise<boolean> {
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), ms);
    const held = await this.until(holds, limit.signal);
    clearTimeout(timer);
    return held;
  }

  /** Call this whenever something that a condition reads may have changed. */
  changed(): void {
    if (this.#waiters.size > 0) for (const check of this.#waiters) check();
  }
}
