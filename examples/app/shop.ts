import type { Client } from 'fairturn';
import { exportOrders, reportQuarter } from './jobs.ts';

/** What a web route would call. It takes the client, so that a test can pass its own. */
export function requestExports(client: Client, shop: string, months: string[]): Promise<string[]> {
  const email = `owner@${shop}.example`;
  // With `unique`, a second click adds nothing while the first export waits or runs.
  const items = months.map((month) => ({ input: { month, email }, tenant: shop, unique: month }));
  return client.enqueueMany(exportOrders, items);
}

/** The flow's children inherit the tenant, so they take this shop's turns. */
export function requestQuarter(client: Client, shop: string, months: string[]): Promise<string> {
  return client.enqueue(reportQuarter, { months, email: `owner@${shop}.example` }, { tenant: shop });
}
