// A worker hears of a cancel by its heartbeat, which a busy loop stops. So the supervisor asks the store in its place.
import type { Store } from '../../../../store/store.ts';

/** For the job that blocks one worker's event loop. */
export class CancelWatch {
  readonly #store: Store;
  #seen: { readonly id: string; readonly atMs: number } | undefined;
  #isAsking = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** By what the store last said. Each call asks it again. */
  cancelledForMs(id: string): number | undefined {
    if (this.#seen?.id === id) return performance.now() - this.#seen.atMs;
    if (!this.#isAsking) void this.#ask(id);
    return undefined;
  }

  async #ask(id: string): Promise<void> {
    const { records } = this.#store;
    if (!records) return;
    this.#isAsking = true;
    try {
      const entry = await records.find(id, { quick: true });
      // If the worker heard of the cancel before the loop began, the job has ended since.
      if (entry?.state !== 'running' || entry.isCancelled) this.#seen = { id, atMs: performance.now() };
    } catch {
      // The workers report an outage, and the next call asks again.
    }
    this.#isAsking = false;
  }
}
