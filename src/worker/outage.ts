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

  constructor(events: Events, logger: Logger) {
    this.#events = events;
    this.#logger = logger;
  }

  get ongoing(): boolean {
    return this.#failing.size > 0;
  }

  failed(loop: string, thrown: unknown): void {
    const error = toError(thrown);
    if (!this.ongoing) this.#sinceMs = performance.now();
    this.#failing.add(loop);

    const kind = 'code' in error ? error.code : error.name;
    if (this.#reported.has(kind)) return;
    this.#reported.add(kind);
    this.#events.report(error);
  }

  succeeded(loop: string): void {
    if (!this.#failing.delete(loop) || this.ongoing) return;
    this.#reported.clear();
    this.#logger.info(
      {},
      `The store is working again, after ${formatDuration(performance.now() - this.#sinceMs)}.`,
    );
  }
}
