import type { NewJob } from '../job/new-job.ts';
import { CALL_LIMITS } from '../store/limits.ts';
import { endOfBatch } from '../support/batches.ts';
import type { Added } from './replacing.ts';

/** Fewer bytes than a call may have, since smaller calls are stored sooner. */
export const ENQUEUE_LIMITS = { ...CALL_LIMITS, bytes: 1024 * 1024 };

/** Taken now, because Jest's fake timers replace it with one that waits to be told. */
const nextTick = process.nextTick.bind(process);

export type Delivery =
  | Exclude<Added, { kind: 'failed' }>
  | { readonly kind: 'failed'; readonly error: unknown; readonly unsent?: boolean };

interface Letter {
  readonly job: NewJob;
  readonly resolve: (delivery: Delivery) => void;
}

/** Whether it matters which of two such jobs is stored first. */
function keepsOrder({ job }: Letter): boolean {
  return job.replaces || job.barrier !== undefined;
}

/** Merges the enqueues of one tick into one call. A lone enqueue waits for nothing. */
export class Outbox {
  readonly #add: (jobs: readonly NewJob[]) => Promise<readonly Added[]>;
  readonly #mostInFlight: number;
  #letters: Letter[] = [];
  #next = 0;
  #inFlight = 0;
  /** A call that takes several steps, or is sent again, could be passed by the next. */
  #isOrderInFlight = false;

  constructor(add: (jobs: readonly NewJob[]) => Promise<readonly Added[]>, mostInFlight: number) {
    this.#add = add;
    this.#mostInFlight = mostInFlight;
  }

  post(job: NewJob): Promise<Delivery> {
    return new Promise((resolve) => {
      if (this.#letters.push({ job, resolve }) === 1) nextTick(() => this.#flush());
    });
  }

  #flush(): void {
    const letters = this.#letters;
    while (this.#inFlight < this.#mostInFlight && this.#next < letters.length) {
      const end = endOfBatch(letters, this.#next, ENQUEUE_LIMITS, ({ job }) => job.payload.length);
      const batch = letters.slice(this.#next, end);
      const isOrdered = batch.some(keepsOrder);
      if (isOrdered && this.#isOrderInFlight) break;
      this.#next = end;
      void this.#send(batch, isOrdered);
    }
    // Dropping what was sent only once it is the larger part keeps a long backlog linear.
    if (this.#next * 2 >= letters.length) this.#letters = this.#takeUnsent();
  }

  #takeUnsent(): Letter[] {
    const unsent = this.#letters.slice(this.#next);
    this.#letters = [];
    this.#next = 0;
    return unsent;
  }

  async #send(batch: readonly Letter[], isOrdered: boolean): Promise<void> {
    this.#inFlight++;
    if (isOrdered) this.#isOrderInFlight = true;
    try {
      const results = await this.#add(batch.map((letter) => letter.job));
      batch.forEach((letter, index) => letter.resolve(results[index]));
    } catch (error) {
      for (const letter of batch) letter.resolve({ kind: 'failed', error });
      // Those behind it fail now, or each batch would wait out a timeout of its own.
      for (const letter of this.#takeUnsent()) letter.resolve({ kind: 'failed', error, unsent: true });
    }
    this.#inFlight--;
    if (isOrdered) this.#isOrderInFlight = false;
    this.#flush();
  }
}
