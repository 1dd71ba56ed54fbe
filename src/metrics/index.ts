import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Client } from '../client/client.ts';
import { checked, listOf, options, rule } from '../support/options.ts';
import type { Worker } from '../worker/worker.ts';
import { addStoreMetrics } from './store-metrics.ts';
import { WorkerMetrics } from './worker-metrics.ts';

export interface MetricsOptions {
  /** From `client.work`. Each is labelled with its `tag`, else `default`. The queues are those that they serve. */
  workers: readonly Worker[];
  /** The application's own registry from prom-client. Default: a new one, which has Node's metrics too. */
  registry?: Registry | undefined;
}

const WHERE = 'createMetrics';

function having<T>(member: string, expected: string): ReturnType<typeof rule<T>> {
  return rule<T>(expected, (value) => member in Object(value));
}

const clientRule = having<Client>('core', 'a client from await connect()');
const metricsOptions = options({
  workers: listOf(having<Worker>('engine', 'a worker from await client.work()')),
  registry: having<Registry>('registerMetric', 'a Registry from prom-client').optional(),
});

/** The metrics of `fairturn work`, for workers inside an application. Serve `await metrics()` as its `contentType`. */
export function createMetrics(client: Client, given: MetricsOptions): Registry {
  checked(clientRule, client, WHERE);
  const { workers, registry: own } = checked(metricsOptions, given, WHERE);
  const registry = own ?? new Registry();
  if (!own) collectDefaultMetrics({ register: registry });
  const metrics = new WorkerMetrics(registry);
  for (const worker of new Set(workers)) metrics.observe(worker, worker.engine.config.tag || undefined);
  addStoreMetrics(registry, client, () =>
    workers.flatMap(({ engine }) => engine.config.queues.map(({ name }) => name)),
  );
  return registry;
}
