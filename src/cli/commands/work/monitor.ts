// The server behind --metrics-port. It lasts as long as the process.
import { once } from 'node:events';
import { type AddressInfo, isIPv6 } from 'node:net';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { Registry } from 'prom-client';
import { invalidOption } from '../../../support/options.ts';
import type { WorkFlags } from './flags.ts';
import { isHealthy, isLive, type WorkerHealth } from './health.ts';
import type { Log } from './log.ts';

export interface Monitored {
  metrics(): Promise<string>;
  workers(): readonly WorkerHealth[];
  hasStarted(): boolean;
}

export async function startMonitor(flags: WorkFlags, log: Log, monitored: Monitored): Promise<void> {
  const { metricsPort: port, metricsHost: host = '127.0.0.1' } = flags;
  const app = new Hono()
    .get('/metrics', async (c) =>
      c.body(await monitored.metrics(), 200, { 'Content-Type': Registry.PROMETHEUS_CONTENT_TYPE }),
    )
    .get('/health', (c) => {
      const workers = monitored.workers();
      const healthy = monitored.hasStarted() && isHealthy(workers);
      return c.json(
        { healthy, workers: workers.map(({ overdue, ...status }) => status) },
        healthy ? 200 : 503,
      );
    })
    .get('/live', (c) => {
      const workers = monitored.workers();
      const live = isLive(workers);
      return c.json({ live, workers }, live ? 200 : 503);
    })
    .notFound((c) => c.text('Not found. There are /metrics, /health and /live.\n', 404));

  // Handlers run in this process, so the global Request and Response must stay Node's own.
  const server = serve({ fetch: app.fetch, port, hostname: host, overrideGlobalObjects: false });
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'EADDRINUSE')
      throw invalidOption('--metrics-port', `${port} is in use. Give each process a port of its own.`);
    throw invalidOption('--metrics-port', `can't listen on ${host}:${port}: ${error.message}`);
  });
  const bound = server.address() as AddressInfo;
  const url = `http://${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`;
  log.info({}, `Serving ${url}/metrics, /health and /live.`);
}
