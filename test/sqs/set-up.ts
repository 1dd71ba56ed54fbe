import { openClient, recordingLogger } from '../support/clients.ts';
import { startSqs } from '../support/sqs.ts';

/** An SQS with these queues, each with a dead-letter queue, and a client whose warnings are kept. */
export async function setUp(...names) {
  const sqs = await startSqs();
  const queues = {};
  for (const name of names) queues[name] = await sqs.createQueue(name, { deadLetters: true });
  const logger = recordingLogger();
  const warnings = () => logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message);
  return { sqs, queues, warnings, client: await openClient(sqs.url, { logger }) };
}

export const range = (length) => Array.from({ length }, (_, index) => index);

export const items = (count, options = {}) => range(count).map((input) => ({ input, ...options }));

export const openPolls = (sqs) =>
  sqs.callsTo('ReceiveMessage').filter(({ isOpen, input }) => isOpen && input.WaitTimeSeconds > 0);

/** The arguments of each of a worker's events, by name. */
export function eventsOf(worker) {
  const events = { completed: [], failed: [], dead: [], error: [] };
  for (const [name, list] of Object.entries(events)) worker.on(name, (event) => list.push(event));
  return events;
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

export const EMPTY = { visible: 0, hidden: 0 };

/** A reply that refuses every entry of a batch as the sender's fault. */
export function refuseEntries({ Entries }, Code) {
  return {
    status: 200,
    body: { Successful: [], Failed: Entries.map(({ Id }) => ({ Id, Code, SenderFault: true })) },
  };
}

export const attributeOf = (message, name) => message.MessageAttributes?.[name]?.StringValue;
