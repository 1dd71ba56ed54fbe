// What is in the store, read at each scrape. Every process on that store reports the same figures.
import { Gauge, type Registry } from 'prom-client';
import type { Client } from '../client/client.ts';
import type { QueueStats } from '../client/queue-handle.ts';
import type { Totals } from '../store/inspection.ts';
import { within } from '../support/waiting.ts';

/** A scrape is answered even when the store is not, since that is when it matters most. */
const STORE_WAIT_MS = 2000;

const QUEUE_GAUGES: readonly [
  name: string,
  help: string,
  value: (stats: QueueStats) => number | undefined,
][] = [
  ['waiting', 'Jobs that wait in the queue.', (stats) => stats.waiting],
  ['running', "The queue's jobs that are running, on all workers.", (stats) => stats.running],
  [
    'latency_seconds',
    'How long the next job has waited.',
    ({ waiting, latencyMs }) => (waiting === 0 ? 0 : latencyMs && latencyMs / 1000),
  ],
  ['paused', '1 if the queue is paused.', (stats) => Number(stats.paused)],
];

const STATE_GAUGES = [
  ['scheduled', 'Jobs that wait for their time.'],
  ['retrying', 'Jobs that wait for their next attempt.'],
  ['dead', 'Jobs in the dead set.'],
  ['blocked', 'Jobs that wait for other jobs.'],
] as const;

interface Reading {
  readonly queues: QueueStats[];
  totals?: Totals;
}

/** What can't be read is left out, because an old figure or a 0 would mislead an autoscaler. */
async function read(client: Client, queues: Iterable<string>): Promise<Reading> {
  const reading: Reading = { queues: [] };
  const reads = [...new Set(queues)].map(async (name) =>
    reading.queues.push(await client.queue(name).stats()),
  );
  const totals = client.core.ready().then(async (store) => (reading.totals = await store.records?.totals()));
  await within(STORE_WAIT_MS, Promise.allSettled([...reads, totals]));
  return reading;
}

export function addStoreMetrics(registry: Registry, client: Client, queues: () => Iterable<string>): void {
  let underWay: Promise<Reading> | undefined;
  // The gauges of one scrape are collected together, and so share one reading.
  const reading = (): Promise<Reading> =>
    (underWay ??= read(client, queues()).finally(() => (underWay = undefined)));
  const registers = [registry];

  for (const [name, help, value] of QUEUE_GAUGES) {
    const collect = async (): Promise<void> => {
      const { queues } = await reading();
      gauge.reset();
      for (const stats of queues) {
        const amount = value(stats);
        if (amount !== undefined) gauge.set({ queue: stats.name }, amount);
      }
    };
    const gauge = new Gauge({
      name: `fairturn_queue_${name}`,
      help,
      labelNames: ['queue'],
      registers,
      collect,
    });
  }
  for (const [state, help] of STATE_GAUGES) {
    const collect = async (): Promise<void> => {
      const { totals } = await reading();
      if (totals) gauge.set(totals[state]);
      else gauge.remove();
    };
    const gauge = new Gauge({ name: `fairturn_jobs_${state}`, help, registers, collect });
  }
}
