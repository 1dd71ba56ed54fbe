// --metrics-port in a process that runs its jobs itself.
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Client } from '../../../client/client.ts';
import { addStoreMetrics } from '../../../metrics/store-metrics.ts';
import { WorkerMetrics } from '../../../metrics/worker-metrics.ts';
import type { WorkerConfig } from '../../../worker/options.ts';
import type { WorkFlags } from './flags.ts';
import { healthOf } from './health.ts';
import type { Log } from './log.ts';
import { startMonitor } from './monitor.ts';
import type { Observer } from './serve.ts';
import type { WorkerSet } from './worker-set.ts';

interface Setting {
  readonly flags: WorkFlags;
  readonly log: Log;
  readonly client: Client;
  readonly workers: WorkerSet;
  readonly configs: readonly WorkerConfig[];
}

export async function monitorWorkers({ flags, log, client, workers, configs }: Setting): Promise<Observer> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const metrics = new WorkerMetrics(registry);
  addStoreMetrics(registry, client, () => configs.flatMap(({ queues }) => queues.map(({ name }) => name)));
  await startMonitor(flags, log, {
    metrics: () => registry.metrics(),
    workers: () => workers.all.map(healthOf),
    hasStarted: () => workers.all.length === configs.length,
  });
  return metrics;
}
