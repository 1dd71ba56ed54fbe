import type { Store } from '../store/store.ts';
import type { Clock } from '../support/clock.ts';
import type { Logger } from '../support/logger.ts';
import type { Watches } from './watches.ts';

/** What a client shares with its handles. */
export interface Core {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly maxJobBytes: number;
  /** The store, once the queue settings given to `connect` are in it. Rejects after `close`. */
  readonly ready: () => Promise<Store>;
  readonly watches: Watches;
}
