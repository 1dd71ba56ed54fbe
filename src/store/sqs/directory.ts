import { describe } from '../../support/describe.ts';
import { FairturnError } from '../../support/errors.ts';
import type { Api } from './api.ts';
import { addressOf, type QueueAddress } from './target.ts';

/** Finds queues' URLs, and remembers them. */
export class Directory {
  readonly #api: Api;
  readonly #urls = new Map<string, Promise<string>>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Throws for a queue that this store's client could never reach. */
  addressOf(queue: string): QueueAddress {
    const address = addressOf(queue);
    const { region, url } = this.#api.target;
    if (!region || !address.region || address.region === region) return address;
    throw new FairturnError(
      'INVALID_OPTION',
      `${describe(queue)} is in ${address.region}, and this client is for ${url}. Connect once for each region.`,
    );
  }

  urlOf(queue: string): Promise<string> {
    let url = this.#urls.get(queue);
    if (!url) {
      this.#urls.set(queue, (url = this.#lookUp(queue)));
      url.catch(() => this.#urls.delete(queue));
    }
    return url;
  }

  async #lookUp(queue: string): Promise<string> {
    const { name, account } = this.addressOf(queue);
    const reply = await this.#api.call('GetQueueUrl', { QueueName: name, QueueOwnerAWSAccountId: account });
    return reply.QueueUrl as string;
  }
}
