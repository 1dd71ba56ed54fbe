/** Decides which queue a worker asks next. A strategy keeps state, but does no I/O and reads no clock. */
export interface Strategy {
  /**
   * Every queue that may be asked now, best first; a name may repeat. Changes nothing, and may be called at
   * any time. A run of one name may be cut to `slots` entries, so that a huge weight costs nothing.
   */
  next(now: number, slots?: number): readonly string[];
  /**
   * Called for each turn taken, in order. A held queue (paused, at a limit, or without a slot under `maxSlots`
   * or `reservedSlots`) is reported too, with `held`: it loses its turn, but keeps its weight and starts no delay.
   */
  found?(queue: string, count: number, now: number, held?: boolean): void;
  /** Called when a job from `queue` gives its slot back. */
  finished?(queue: string, ranMs: number, now: number): void;
  /** By default each entry takes all it can. With this, each takes one job, and the walk wraps until the slots are full. */
  readonly rotate?: boolean;
}

export interface StrategyConfig {
  readonly queues: readonly { readonly name: string; readonly weight: number }[];
  /** How long a queue that was found empty is left alone. */
  readonly delayMs: number;
}

export type StrategyFactory = (config: StrategyConfig) => Strategy;
