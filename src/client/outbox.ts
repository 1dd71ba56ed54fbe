import type { NewJob } from '../job/new-job.ts';
import type { AddResult } from '../store/store.ts';

/** A call holds a server, or SQLite's lock, for as long as it runs, so each one is kept small. */
const MOST_JOBS = 1000;
const MOST_BYTES = 1024 * 1024;
const MOST_IN_FLIGHT = 2;

/** Taken now, because Jest's fake timers replace it with one that waits to be told. */
const nextTick = process.nextTick.bind(process);

/** Where the batch that starts at `from` ends. */
export function endOfBatch(count: number, from: number, jobAt: (index: number) => NewJob): number {
  let end = from;
  for (let bytes = 0; end < count && end - from < MOST_JOBS && bytes < MOST_BYTES; end++) {
    bytes += jobAt(end).payload.length;
  }
  return end;
}

export type Delivery =
  | Exclude<AddResult, { kind: 'failed' }>
  | { readonly kind: 'failed'; readonly error: unknown; readonly unsent?: boolean };

interface Letter {
  readonly job: NewJob;
  readonly resolve: (delivery: Delivery) => void;
}

/** Merges the enqueues of one tick into one call. A lone enqueue waits for nothing. */
export class Outbox {
  readonly #add: (jobs: readonly NewJob[]) => Promise<readonly AddResult[]>;
  #letters: Letter[] = [];
  #next = 0;
  #inFlight = 0;

  constructor(add: (jobs: readonly NewJob[]) => Promise<readonly AddResult[]>) {
    this.#add = add;
  }

  post(job: NewJob): Promise<Delivery> {
    return new Promise((resolve) => {
      if (this.#letters.push({ job, resolve }) === 1) nextTick(() => this.#flush());
    });
  }

  #flush(): void {
    const letters = this.#letters;
    while (this.#inFlight < MOST_IN_FLIGHT && this.#next < letters.length) {
      const from = this.#next;
      this.#next = endOfBatch(letters.length, from, (index) => (letters[index] as Letter).job);
      void this.#send(letters.slice(from, this.#next));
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

  async #send(batch: readonly Letter[]): Promise<void> {
    this.#inFlight++;
    try {
      const results = await this.#add(batch.map((letter) => letter.job));
      batch.forEach((letter, index) => letter.resolve(results[index]));
    } catch (error) {
      for (const letter of batch) letter.resolve({ kind: 'failed', error });
      // Those behind it fail now, or each batch would wait out a timeout of its own.
      for (const letter of this.#takeUnsent()) letter.resolve({ kind: 'failed', error, unsent: true });
    }
    this.#inFlight--;
    this.#flush();
  }
}
