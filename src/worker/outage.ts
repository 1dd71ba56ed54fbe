import { toError } from '../support/describe.ts';
import { formatDuration } from '../support/duration.ts';
import type { Logger } from '../support/logger.ts';
import type { Events } from './events.ts';

export type ReportFailure = (thrown: unknown) => void;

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

  /** `loop` is about to call the store. Gives what to do if that call fails. */
  trying(loop: string): ReportFailure {
    const recoveries = this.#recoveries;
    return (thrown) => this.#failed(loop, toError(thrown), recoveries < this.#recoveries);
  }

  succeeded(loop: string): void {
    if (!this.#failing.delete(loop) || this.ongoing) return;
    this.#recoveries++;
    this.#logger.info(
      {},
      `The store is working again, after ${formatDuration(performance.now() - this.#sinceMs)}.`,
    );
  }

  #failed(loop: string, error: Error, spansRecovery: boolean): void {
    const kind = 'code' in error ? error.code : error.name;
    if (!this.ongoing) {
      // A call on another connection can time out after its outage has ended. If the store is down again, the next try says so.
      if (spansRecovery && this.#reported.has(kind)) return;
      this.#sinceMs = performance.now();
      this.#reported.clear();
    }
    this.#failing.add(loop);

    if (this.#reported.has(kind)) return;
    this.#reported.add(kind);
    this.#events.report(error);
  }
}
