import { toError } from '../support/describe.ts';
import { formatDuration } from '../support/duration.ts';
import type { Logger } from '../support/logger.ts';
import type { Events } from './events.ts';

/** Several loops talk to the store. However many of their calls fail, an outage is reported once, and then its end. */
export class Outage {
  readonly #failing = new Set<string>();
  readonly #reported = new Set<unknown>();
  readonly #events: Events;
  readonly #logger: Logger;
  #sinceMs = 0;
  #recoveries = 0;

  constructor(events: Events, logger: Logger) {
    this.#events = events;
    this.#logger = logger;
  }

  get ongoing(): boolean {
    return this.#failing.size > 0;
  }

  /** How many outages have ended. A loop reads this before a call, and gives it to `failed`. */
  get recoveries(): number {
    return this.#recoveries;
  }

  failed(loop: string, thrown: unknown, recoveries: number): void {
    const error = toError(thrown);
    const kind = 'code' in error ? error.code : error.name;
    if (!this.ongoing) {
      // A call on another connection can time out after its outage has ended. If the store is down again, the next try says so.
      if (recoveries < this.#recoveries && this.#reported.has(kind)) return;
      this.#sinceMs = performance.now();
      this.#reported.clear();
    }
    this.#failing.add(loop);

    if (this.#reported.has(kind)) return;
    this.#reported.add(kind);
    this.#events.report(error);
  }

  succeeded(loop: string): void {
    if (!this.#failing.delete(loop) || this.ongoing) return;
    this.#recoveries++;
    this.#logger.info(
      {},
      `The store is working again, after ${formatDuration(performance.now() - this.#sinceMs)}.`,
    );
  }
}
