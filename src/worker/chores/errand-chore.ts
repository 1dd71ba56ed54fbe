import { Errands } from '../../flow/errands.ts';
import { errandAt, ERRANDS } from '../../job/errand.ts';
import type { Upkeep } from '../../store/session.ts';
import type { Store } from '../../store/store.ts';
import type { Clock } from '../../support/clock.ts';
import type { Stepped, Stepper } from './backlog.ts';

/** Carries out the errands that endings leave, and those that a client was cut off from. */
export class ErrandChore implements Stepper {
  isBehind = false;
  readonly #services: { readonly store: Store; readonly clock: Clock };
  readonly #upkeep: Upkeep;
  readonly #signal: AbortSignal;
  #stored = 0;

  constructor(
    services: { readonly store: Store; readonly clock: Clock },
    upkeep: Upkeep,
    signal: AbortSignal,
  ) {
    this.#services = services;
    this.#upkeep = upkeep;
    this.#signal = signal;
  }

  /** This worker has stored one. */
  expect(): void {
    this.#stored++;
    this.isBehind = true;
  }

  async step(): Promise<Stepped> {
    const { store, clock } = this.#services;
    const stored = this.#stored;
    const { items } = await this.#upkeep.cells.due(ERRANDS, clock.now());
    this.isBehind = items.length > 0 || stored !== this.#stored;
    await new Errands(store, clock, this.#signal).carryOut(
      items.map(([key, seen]) => ({ ...errandAt(key), seen })),
    );
    // No job waits for one that is put off, so the next regular look is soon enough.
    return { hasMore: this.isBehind, nextAtMs: Infinity };
  }
}
