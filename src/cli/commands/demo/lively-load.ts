// A small shop's worth of background work, with something to see on every page of the dashboard.
import type { Client } from '../../../client/client.ts';
import { fairShare } from '../../../scheduling/fair-share.ts';
import { repeat } from '../../../support/waiting.ts';
import type { Worker } from '../../../worker/worker.ts';
import { between, oneOf } from './chance.ts';
import { DECLINED_ONE_IN, OUT_OF_STOCK_ONE_IN, shop, UNDELIVERABLE_ONE_IN } from './shop-jobs.ts';

export interface LivelyLoad {
  /** Stops the producers and the workers. What is in the store stays there. */
  stop(): Promise<void>;
}

/** A steady arrival of jobs, which holds off while its queue is deep, so that the demo can run for days. */
interface Stream {
  readonly queue: string;
  readonly everyMs: number;
  readonly mostWaiting: number;
  readonly add: (client: Client) => Promise<unknown>;
}

const TENANT_WEIGHTS = { acme: 1, globex: 2, initech: 1, umbrella: 1 };
type Tenant = keyof typeof TENANT_WEIGHTS;
const TENANTS = Object.keys(TENANT_WEIGHTS) as Tenant[];

const order = (): { orderId: number } => ({ orderId: between(10_000, 99_999) });

function addExport(client: Client, tenant: Tenant): Promise<string> {
  const input = { table: oneOf(['orders', 'customers', 'invoices']), rows: between(2, 40) * 1000 };
  return client.enqueue(shop.exportCsv, input, { tenant, tenantWeight: TENANT_WEIGHTS[tenant] });
}

function addReport(client: Client): Promise<string> {
  const input = { report: oneOf(['revenue', 'churn', 'stock', 'tax']), month: between(1, 12) };
  return client.enqueue(shop.buildReport, input, { priority: oneOf([0, 0, 1, 5, 10, 20]) });
}

const STREAMS: readonly Stream[] = [
  {
    queue: 'payments',
    everyMs: 400,
    mostWaiting: 20,
    add: (client) => client.enqueue(shop.chargeCard, order()),
  },
  {
    queue: 'mail',
    everyMs: 200,
    mostWaiting: 200,
    add: (client) => client.enqueue(shop.sendReceipt, order()),
  },
  { queue: 'reports', everyMs: 700, mostWaiting: 40, add: addReport },
  { queue: 'exports', everyMs: 900, mostWaiting: 150, add: (client) => addExport(client, oneOf(TENANTS)) },
  {
    queue: 'webhooks',
    everyMs: 900,
    mostWaiting: 50,
    add: (client) =>
      client.enqueue(shop.deliverWebhook, { event: 'order.paid', ...order() }, { tenant: oneOf(TENANTS) }),
  },
  {
    queue: 'shipping',
    everyMs: 3000,
    mostWaiting: 20,
    add: (client) => client.enqueue(shop.shipOrder, order()),
  },
  {
    queue: 'imports',
    everyMs: 8000,
    mostWaiting: 60,
    add: (client) =>
      client.enqueue('ImportCatalog', { file: `catalog-${between(1, 999)}.csv` }, { queue: 'imports' }),
  },
  {
    queue: 'thumbnails',
    everyMs: 3000,
    mostWaiting: 300,
    add: (client) =>
      client.enqueue('ResizeImage', { imageId: between(1, 9999), width: 320 }, { queue: 'thumbnails' }),
  },
];

async function configureQueues(client: Client): Promise<void> {
  await client.queue('reports').configure({ dynamic: true, agingPerMinute: 10 });
  await client.queue('exports').configure({ dynamic: true, concurrency: 3, tenantConcurrency: 2 });
  await client.queue('mail').configure({ rate: { max: 10, per: '1s' } });
  await client.queue('imports').pause();
}

async function addBacklog(client: Client): Promise<void> {
  const times = (count: number, add: (index: number) => Promise<unknown>): Promise<unknown> =>
    Promise.all(Array.from({ length: count }, (_, index) => add(index)));
  await times(80, () => addExport(client, 'acme'));
  await times(3, (index) => client.enqueue(shop.chargeCard, { orderId: (1000 + index) * DECLINED_ONE_IN }));
  await times(3, (index) =>
    client.enqueue(shop.deliverWebhook, {
      event: 'order.paid',
      orderId: (2000 + index) * UNDELIVERABLE_ONE_IN,
    }),
  );
  await client.enqueue(shop.shipOrder, { orderId: 3000 * OUT_OF_STOCK_ONE_IN });
  for (const stream of STREAMS) await times(16, () => stream.add(client));
  await times(8, (index) => client.enqueue(shop.sendReminder, order(), { delay: `${(index + 1) * 7}m` }));
}

/** No worker serves `thumbnails`, so that the dashboard has a stuck queue to point at. */
function startWorkers(client: Client): Promise<Worker[]> {
  // No handler here blocks, so the workers need no threads to keep their leases.
  const shared = { jobs: Object.values(shop), maxBlock: 0 } as const;
  return Promise.all([
    client.work({
      tag: 'storefront',
      ...shared,
      concurrency: 6,
      schedules: [
        { job: shop.syncStock, every: '30s' },
        { job: shop.sendDigest, cron: '0 8 * * 1-5', timezone: 'Europe/Paris' },
      ],
      queues: [{ name: 'payments', tier: 1, reservedSlots: 1 }, ['mail', 3], 'webhooks'],
    }),
    client.work({
      tag: 'back-office',
      ...shared,
      concurrency: 7,
      strategy: fairShare,
      queues: [['reports', 2], ['exports', 2], ['shipping', 2], 'imports'],
    }),
  ]);
}

/** Fills an empty store and keeps it busy: priorities, tenants, limits, failures, progress, schedules and flows. */
export async function startLivelyLoad(client: Client): Promise<LivelyLoad> {
  await configureQueues(client);
  await addBacklog(client);
  const workers = await startWorkers(client);
  const stopping = new AbortController();
  const producers = STREAMS.map(({ queue, everyMs, mostWaiting, add }) =>
    repeat(async () => {
      try {
        if ((await client.queue(queue).stats()).waiting < mostWaiting) await add(client);
      } catch {
        // A visitor may make a queue plain in the dashboard, and its priorities are refused until it is marked again.
      }
      return between(0, 2 * everyMs);
    }, stopping.signal),
  );
  return {
    async stop() {
      stopping.abort();
      await Promise.all([...producers, ...workers.map((worker) => worker.stop({ timeout: 0 }))]);
    },
  };
}
