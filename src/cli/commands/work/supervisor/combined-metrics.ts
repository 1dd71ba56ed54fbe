// One /metrics for all the workers.
import { AggregatorRegistry, Registry } from 'prom-client';
import type { Client } from '../../../../client/client.ts';
import { addStoreMetrics } from '../../../../metrics/store-metrics.ts';
import type { Snapshot } from '../supervised/protocol.ts';
import type { Child } from './child.ts';

export class CombinedMetrics {
  readonly #ofStore = new Registry();
  readonly #children: ReadonlySet<Child>;
  /** What workers that have exited had counted. Without it a sum would fall, which Prometheus reads as a restart from 0. */
  #departed: Promise<Snapshot> = Promise.resolve([]);

  constructor(client: Client, children: ReadonlySet<Child>, queues: ReadonlySet<string>) {
    this.#children = children;
    addStoreMetrics(this.#ofStore, client, () => queues);
  }

  keepCountsOf({ snapshot }: Child): void {
    const counts = snapshot.filter(({ type }) => String(type) !== 'gauge');
    this.#departed = this.#departed.then((earlier) =>
      AggregatorRegistry.aggregate([earlier, counts]).getMetricsAsJSON(),
    );
  }

  async scrape(): Promise<string> {
    const [ofStore] = await Promise.all([
      this.#ofStore.getMetricsAsJSON(),
      ...[...this.#children].map((child) => child.scrape()),
    ]);
    // Both are read in one turn, so that a worker which exits now is counted once.
    const [live, departed] = [[...this.#children].map(({ snapshot }) => snapshot), this.#departed];
    return AggregatorRegistry.aggregate([ofStore, ...live, await departed]).metrics();
  }
}
