import { connect } from 'fairturn';
import { queues } from './jobs.ts';
import { requestExports, requestQuarter } from './shop.ts';

const client = await connect({ queues });

await requestExports(client, 'megastore', ['January', 'February', 'March', 'April']);
await requestExports(client, 'bakery', ['April']);
await requestQuarter(client, 'bakery', ['January', 'February', 'March']);

for (const { tenant, input } of await client.queue('exports').peek()) console.log(tenant, input);
await client.close();
