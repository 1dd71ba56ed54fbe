import {
  type Client,
  connect,
  defineJob,
  type Explanation,
  FairturnError,
  type ModuleContext,
  type StrategyFactory,
} from 'fairturn';
import { createMetrics } from 'fairturn/metrics';
import { createTestClient } from 'fairturn/testing';
import { serveDashboard } from 'fairturn/web';
import { z } from 'zod';

// Exported with no annotation, so that the inferred types must be ones that a user's declarations can name.
export const report = defineJob({
  name: 'Report',
  input: z.object({ id: z.number() }),
  keep: '1h',
  run: ({ id }, job) => ({ pages: id + job.attempt }),
});

export const open = () => connect({ queues: { reports: { dynamic: true } } });
export const queueOf = (client: Client) => client.queue('reports');
export const openForTests = () => createTestClient();
export const openDashboard = (client: Client) => serveDashboard(client, { port: 0 });

export const metricsOf = async (client: Client) =>
  createMetrics(client, { workers: [await client.work({ jobs: [report] })] }).metrics();

export function setUp({ on, addSchedules }: ModuleContext): void {
  on('dead', ({ error }) => error.message);
  addSchedules([{ job: report, every: '1h', input: { id: 1 } }]);
  // @ts-expect-error an id is a number
  addSchedules([{ job: report, every: '1h', input: { id: 'one' } }]);
}

const inOrder: StrategyFactory = ({ queues }) => ({ next: () => queues.map(({ name }) => name) });

export async function main(): Promise<[number, Explanation]> {
  await using client = await open();
  const worker = await client.work({ jobs: [report], strategy: inOrder, queues: [['reports', 2]] });
  worker.on('error', (error) => error instanceof FairturnError && error.code === 'STORE_UNAVAILABLE');
  // @ts-expect-error an id is a number
  await client.enqueue(report, { id: 'one' });
  // @ts-expect-error a duration has a unit
  await client.enqueue(report, { id: 1 }, { delay: 30 });
  const job = client.job(await client.enqueue(report, { id: 1 }, { priority: 20 }), report);
  return [(await job.result()).pages, await job.explain()];
}
