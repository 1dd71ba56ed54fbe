// The jobs of the lively load. They only pass time, and some of them fail.
import { defineJob, type JobContext } from '../../../job/definition.ts';
import { PermanentError } from '../../../support/errors.ts';
import { sleep } from '../../../support/waiting.ts';
import { between } from './chance.ts';

interface Order {
  orderId: number;
}

/** An order whose id is a multiple of one of these fails at every attempt. */
export const DECLINED_ONE_IN = 16;
export const UNDELIVERABLE_ONE_IN = 9;
export const OUT_OF_STOCK_ONE_IN = 14;

const EXPORT_STEPS = 10;

function takes(leastMs: number, mostMs: number): (input: unknown, job: JobContext) => Promise<void> {
  return (_, job) => sleep(between(leastMs, mostMs), job.signal);
}

function failure(name: string, message: string): Error {
  return Object.assign(new Error(message), { name });
}

const packParcel = defineJob({
  name: 'PackParcel',
  queue: 'shipping',
  async run({ orderId, parcel }: Order & { parcel: number }, job) {
    await sleep(between(300, 1500), job.signal);
    if (parcel === 1 && orderId % OUT_OF_STOCK_ONE_IN === 0) throw new PermanentError('The shelf is empty');
    return { grams: between(2, 40) * 100 };
  },
});

const sendTracking = defineJob({ name: 'SendTracking', queue: 'mail', run: takes(50, 400) });

/** A flow: it is blocked while its parcels are packed, and scheduled while it waits for the van. */
const shipOrder = defineJob({
  name: 'ShipOrder',
  queue: 'shipping',
  keep: '5m',
  async run({ orderId }: Order, job) {
    const parcels = await job.step('plan', () => between(2, 6));
    const items = Array.from({ length: parcels }, (_, index) => ({ input: { orderId, parcel: index + 1 } }));
    const packed = await job.children('pack', packParcel, items);
    await job.sleep('wait for the van', '20s');
    await job.child('tell the customer', sendTracking, { orderId });
    return { parcels, grams: packed.reduce((sum, { grams }) => sum + grams, 0) };
  },
});

export const shop = {
  shipOrder,
  packParcel,
  sendTracking,
  chargeCard: defineJob({
    name: 'ChargeCard',
    queue: 'payments',
    async run({ orderId }: Order, job) {
      await sleep(between(80, 300), job.signal);
      if (orderId % DECLINED_ONE_IN === 0) throw new PermanentError('The card was declined');
    },
  }),
  deliverWebhook: defineJob({
    name: 'DeliverWebhook',
    queue: 'webhooks',
    retry: 3,
    backoff: (attempt) => `${attempt ** 3 * 2}s`,
    async run({ orderId }: Order & { event: string }, job) {
      await sleep(between(100, 600), job.signal);
      if (orderId % UNDELIVERABLE_ONE_IN === 0)
        throw failure('HttpError', 'The endpoint answered 503 Service Unavailable');
      if (between(1, 6) === 1) throw failure('TimeoutError', 'The endpoint did not answer in time');
    },
  }),
  exportCsv: defineJob({
    name: 'ExportCsv',
    queue: 'exports',
    keep: '5m',
    async run({ table, rows }: { table: string; rows: number }, job) {
      for (let step = 1; step <= EXPORT_STEPS && !job.signal.aborted; step++) {
        await job.progress({ percent: (100 * step) / EXPORT_STEPS });
        await sleep(100 + rows / 100, job.signal);
      }
      return { file: `${table}.csv`, rows };
    },
  }),
  buildReport: defineJob({ name: 'BuildReport', queue: 'reports', run: takes(800, 2500) }),
  importCatalog: defineJob({ name: 'ImportCatalog', queue: 'imports', run: takes(500, 1500) }),
  sendReceipt: defineJob({ name: 'SendReceipt', queue: 'mail', run: takes(50, 400) }),
  sendReminder: defineJob({ name: 'SendReminder', queue: 'mail', run: takes(50, 400) }),
  sendDigest: defineJob({ name: 'SendDigest', queue: 'mail', run: takes(500, 1500) }),
  syncStock: defineJob({ name: 'SyncStock', queue: 'webhooks', run: takes(500, 1500) }),
};
