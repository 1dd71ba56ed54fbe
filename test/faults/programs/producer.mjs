// Enqueues one job and never closes its client.
import { connect } from 'fairturn';
import { logger, note, settings } from './journal.mjs';

const client = await connect({ url: settings.url, logger });
note('stored', { id: await client.enqueue('Task', { name: 'only' }) });
