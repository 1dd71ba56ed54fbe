import { describe } from '../../support/describe.ts';
import { FairturnError, hasCode } from '../../support/errors.ts';
import type { QueueState, Queues } from '../inspection.ts';
import type { Api } from './api.ts';
import type { Directory } from './directory.ts';
import { inTens, LIMITS } from './limits.ts';
import { checkSettings } from './refusals.ts';
import { isFifo } from './target.ts';

/** Well past the default 25 retries, so that SQS itself moves only a job that keeps killing its worker. */
const MOST_RECEIVES = 100;

/** What a worker needs to know of a queue. */
export interface QueueFacts {
  /** As the worker names it. */
  readonly name: string;
  readonly url: string;
  readonly fifo: boolean;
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
    fifo: isFifo(directory.addressOf(name)),
    retentionMs: Number(Attributes.MessageRetentionPeriod ?? LIMITS.retentionSeconds) * 1000,
    deadLetterQueue: JSON.parse(Attributes.RedrivePolicy || '{}').deadLetterTargetArn,
  };
}

export async function stateOf(api: Api, name: string, QueueUrl: string): Promise<QueueState> {
  const { Attributes = {} } = await api.call('GetQueueAttributes', {
    QueueUrl,
    AttributeNames: ['ApproximateNumberOfMessages', 'ApproximateNumberOfMessagesNotVisible'],
  });
  return {
    name,
    settings: { dynamic: false },
    paused: false,
    waiting: Number(Attributes.ApproximateNumberOfMessages),
    running: Number(Attributes.ApproximateNumberOfMessagesNotVisible),
  };
}

export function sqsQueues(api: Api, directory: Directory): Queues {
  const state = async (name: string): Promise<QueueState> => stateOf(api, name, await directory.urlOf(name));

  /** Gives the queue's URL. */
  async function ensure(name: string, attributes: () => Promise<Record<string, string>>): Promise<string> {
    try {
      return (await api.call('GetQueueUrl', { QueueName: name })).QueueUrl as string;
    } catch (error) {
      if (!hasCode(error, 'QUEUE_NOT_FOUND')) throw error;
    }
    const Attributes = {
      MessageRetentionPeriod: String(LIMITS.retentionSeconds),
      ...(isFifo({ name }) && { FifoQueue: 'true' }),
      ...(await attributes()),
    } as const;
    return (await api.call('CreateQueue', { QueueName: name, Attributes })).QueueUrl as string;
  }

  async function redriveFor(name: string): Promise<Record<string, string>> {
    const deadName = name.replace(/(\.fifo)?$/, '-dead$1');
    if (deadName.length > LIMITS.queueName) {
      const problem = `${describe(name)} leaves no room for "-dead" in the name of its dead-letter queue.`;
      throw new FairturnError('INVALID_OPTION', `${problem} Choose a shorter name.`);
    }
    const QueueUrl = await ensure(deadName, async () => ({}));
    const { Attributes } = await api.call('GetQueueAttributes', { QueueUrl, AttributeNames: ['QueueArn'] });
    const policy = { deadLetterTargetArn: Attributes?.QueueArn, maxReceiveCount: MOST_RECEIVES };
    return { RedrivePolicy: JSON.stringify(policy) };
  }

  return {
    async names() {
      const urls: string[] = [];
      let NextToken: string | undefined;
      do {
        const page = await api.call('ListQueues', { MaxResults: 1000, NextToken });
        urls.push(...(page.QueueUrls ?? []));
        NextToken = page.NextToken;
      } while (NextToken);
      return urls.map((url) => url.slice(url.lastIndexOf('/') + 1));
    },
    async states(names) {
      const states: QueueState[] = [];
      for (const some of inTens(names)) states.push(...(await Promise.all(some.map(state))));
      return states;
    },
    configure: async (_name, change) => checkSettings(change),
    async create(queue) {
      const { name } = directory.addressOf(queue);
      await ensure(name, () => redriveFor(name));
    },
    async purge(name) {
      const { waiting } = await state(name);
      await api.call('PurgeQueue', { QueueUrl: await directory.urlOf(name) });
      return waiting;
    },
  };
}
