// A worker that writes down each ending that it is told of. One job in fifty fails once, and one in a thousand dies.
import { connect, defineJob } from 'fairturn';
import { logger, note, settings } from './journal.mjs';

const job = defineJob({
  name: 'Counted',
  retry: 1,
  backoff: () => 0,
  run(n, { attempt }) {
    if (n % 1000 === 0 || (n % 50 === 0 && attempt === 1)) throw new Error('as planned');
  },
});

const client = await connect({ url: settings.url, logger });
const worker = await client.work({ jobs: [job], concurrency: 100, lease: '2s' });
for (const event of ['completed', 'failed', 'dead'])
  worker.on(event, () => note(event, { atMs: client.core.clock.now() }));
process.once('SIGTERM', () => void client.close());
