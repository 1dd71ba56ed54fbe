// Each system starts `slots` slots on the queues, calls `handle(input)` for each job, and gives back its stop.
import { createRequire } from 'node:module';
import { Consumer } from 'sqs-consumer';
import { connect, defineJob } from '../../dist/index.js';
import { REGION } from '../../test/support/sqs-server.mjs';

const { SQSClient } = createRequire(import.meta.resolve('sqs-consumer'))('@aws-sdk/client-sqs');

export const JOB = 'Work';
const MOST_IN_BATCH = 10;

async function fairturn({ server, queues, slots, handle }) {
  const quiet = () => {};
  const logger = { debug: quiet, info: quiet, warn: console.warn, error: console.error };
  const client = await connect({ url: server.url, logger });
  const jobs = [defineJob({ name: JOB, run: handle })];
  const worker = await client.work({ jobs, queues: queues.map(({ name }) => name), concurrency: slots });
  return async () => {
    await worker.stop({ timeout: 0 });
    await client.close();
  };
}

/** A consumer runs one batch of up to ten at a time, so 25 slots are three consumers: of 10, 10 and 5. */
function sqsConsumer(handlerFor) {
  return async ({ server, queues, slots, handle }) => {
    const sqs = new SQSClient({ region: REGION, endpoint: server.endpoint });
    const handler = handlerFor(async (message) => {
      await handle(JSON.parse(message.Body));
      return message;
    });
    const consumers = [];
    for (let left = slots; left > 0; left -= MOST_IN_BATCH) {
      const queueUrl = queues[consumers.length % queues.length].url;
      consumers.push(
        Consumer.create({ sqs, queueUrl, batchSize: Math.min(left, MOST_IN_BATCH), ...handler }),
      );
    }
    for (const consumer of consumers) consumer.start();
    return async () => {
      // The calls that this aborts are reported as errors.
      for (const consumer of consumers) consumer.on('error', () => {}).stop({ abort: true });
      sqs.destroy();
    };
  };
}

export const SYSTEMS = {
  fairturn,
  'sqs-consumer, handleMessage': sqsConsumer((handleMessage) => ({ handleMessage })),
  'sqs-consumer, handleMessageBatch': sqsConsumer((handleOne) => ({
    handleMessageBatch: (messages) => Promise.all(messages.map(handleOne)),
  })),
};
