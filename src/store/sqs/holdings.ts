import type { Receipt } from './receipts.ts';

/** The messages of one queue that a worker has received and not yet settled. */
export class Holdings {
  /** In the order in which they came. */
  #unstarted: Receipt[] = [];
  readonly started = new Set<Receipt>();

  get unstarted(): readonly Receipt[] {
    return this.#unstarted;
  }

  get size(): number {
    return this.#unstarted.length + this.started.size;
  }

  add(receipts: readonly Receipt[]): void {
    this.#unstarted.push(...receipts);
  }

  /** Those that may start now. One receive can bring several of a FIFO group, and only its first is ready. */
  ready(): Receipt[] {
    if (this.#unstarted[0]?.group === undefined) return this.#unstarted;
    const busy = new Set([...this.started].map(({ group }) => group));
    return this.#unstarted.filter(({ group }) => !busy.has(group) && busy.add(group));
  }

  start(count: number): Receipt[] {
    const receipts = this.ready().slice(0, count);
    for (const receipt of receipts) this.started.add(receipt);
    this.#unstarted = this.#unstarted.filter((receipt) => !this.started.has(receipt));
    return receipts;
  }

  /** Takes out the unstarted messages that match, and with each the rest of its group. */
  evict(matches: (receipt: Receipt) => boolean): Receipt[] {
    const matching = this.#unstarted.filter(matches);
    if (matching.length === 0) return matching;
    const groups = new Set(matching.map(({ group }) => group));
    const evicted = this.#unstarted.filter((receipt) =>
      receipt.group === undefined ? matching.includes(receipt) : groups.has(receipt.group),
    );
    this.#unstarted = this.#unstarted.filter((receipt) => !evicted.includes(receipt));
    return evicted;
  }

  /** Forgets the unstarted messages that were not renewed in time, since another worker may have them. */
  dropLapsed(): void {
    const nowMs = performance.now();
    this.evict(({ visibleAtMs }) => visibleAtMs <= nowMs);
  }

  /** Takes out the messages that wait behind this one in its group. */
  evictFollowers({ group }: Receipt): Receipt[] {
    return group === undefined ? [] : this.evict((receipt) => receipt.group === group);
  }
}
