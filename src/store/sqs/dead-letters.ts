import { describe } from '../../support/describe.ts';
import { hasCode } from '../../support/errors.ts';
import type { Api } from './api.ts';
import type { Directory } from './directory.ts';
import { LIMITS } from './limits.ts';
import { toDeadLetter } from './message.ts';
import type { Receipt } from './receipts.ts';

/** What a worker needs to know of a queue. */
export interface QueueFacts {
  /** As the worker names it. */
  readonly name: string;
  readonly url: string;
  readonly retentionMs: number;
  /** The ARN in its redrive policy. */
  readonly deadLetterQueue: string | undefined;
}

export async function factsOf(api: Api, directory: Directory, name: string): Promise<QueueFacts> {
  const url = await directory.urlOf(name);
  const { Attributes = {} } = await api.call('GetQueueAttributes', {
    QueueUrl: url,
    AttributeNames: ['All'],
  });
  return {
    name,
    url,
    retentionMs: Number(Attributes.MessageRetentionPeriod ?? LIMITS.retentionSeconds) * 1000,
    deadLetterQueue: JSON.parse(Attributes.RedrivePolicy || '{}').deadLetterTargetArn,
  };
}

interface DeadLettersHost {
  readonly api: Api;
  readonly directory: Directory;
  readonly queue: QueueFacts;
  readonly warn: (message: string) => void;
}

/** A queue's dead set, which on SQS is the dead-letter queue that its redrive policy names. */
export class DeadLetters {
  readonly #host: DeadLettersHost;

  constructor(host: DeadLettersHost) {
    this.#host = host;
  }

  /** Whether SQS would drop the message for its age before a worker could take it at `atMs`. */
  wouldExpire({ message }: Receipt, atMs: number): boolean {
    const { retentionMs, deadLetterQueue } = this.#host.queue;
    const expiresAtMs = Number(message.Attributes?.SentTimestamp) + retentionMs;
    // The last twentieth is left for the wait in the queue and for the run.
    return deadLetterQueue !== undefined && atMs > expiresAtMs - retentionMs / 20;
  }

  /** True once a copy is kept. False, with a warning, if none can be. Throws if it is worth trying again. */
  async keep(receipt: Receipt, failedPayload: string | undefined): Promise<boolean> {
    if (receipt.isCopied) return true;
    const problem = await this.#copy(receipt, failedPayload);
    if (problem === undefined) return (receipt.isCopied = true);
    this.#host.warn(
      `Message ${receipt.key} stays in ${describe(this.#host.queue.name)}, hidden for up to 12 hours at a time, ` +
        `until the queue's retention period ends. ${problem}`,
    );
    return false;
  }

  async #copy(receipt: Receipt, failedPayload: string | undefined): Promise<string | undefined> {
    const { api, directory, queue } = this.#host;
    if (queue.deadLetterQueue === undefined)
      return 'The queue has no dead-letter queue: give it a redrive policy, and restart its workers.';
    try {
      const url = await directory.urlOf(queue.deadLetterQueue);
      const letter = toDeadLetter(receipt.message, failedPayload, receipt.group !== undefined);
      const [error] = await api.batch('SendMessageBatch', url, [letter]);
      if (error) throw error;
      return undefined;
    } catch (error) {
      if (hasCode(error, 'STORE_UNAVAILABLE')) throw error;
      return `It could not be copied to the dead-letter queue: ${(error as Error).message}`;
    }
  }
}
