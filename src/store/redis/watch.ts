// Hears what lua/watches.lua publishes. It has no timer: each glance also sees to the subscription.
import type { Redis } from 'ioredis';
import { hasCode } from '../../support/errors.ts';
import { retryDelayMs } from '../../support/waiting.ts';
import { CALL_LIMITS } from '../limits.ts';
import { tryMsFor } from '../patience.ts';
import { type Glance, WATCH_MS, type Watch, type WatchHint } from '../watching.ts';
import { Connection } from './connection.ts';
import type { Lookup } from './lookup.ts';
import { recordKey } from './request.ts';
import type { Server } from './server.ts';
import type { Target } from './target.ts';

const PING_EVERY_MS = 3000;

export class RedisWatch implements Watch {
  isListening = false;
  readonly #server: Server;
  readonly #lookup: Lookup;
  readonly #hint: WatchHint;
  readonly #subscriber: Connection;
  #pingAtMs = 0;
  #failures = 0;

  constructor(target: Target, server: Server, lookup: Lookup, hint: WatchHint) {
    this.#server = server;
    this.#lookup = lookup;
    this.#hint = hint;
    this.#subscriber = new Connection(target, {
      opened: (redis) => this.#subscribe(redis),
      lost: () => this.#setListening(false),
    });
  }

  async mark(ids: readonly string[]): Promise<void> {
    for (let from = 0; from < ids.length; from += CALL_LIMITS.jobs) {
      const keys = ids.slice(from, from + CALL_LIMITS.jobs).map(recordKey);
      await this.#server.run('mark', { keys, forMs: WATCH_MS });
    }
  }

  async glance(ids: readonly string[]): Promise<Glance[]> {
    const glances = await this.#lookup.glance(ids);
    // Whoever asks only for jobs that have ended needs no second socket.
    if (performance.now() >= this.#pingAtMs && glances.some(({ kind }) => kind !== 'ended'))
      void this.#ping();
    return glances;
  }

  close(): void {
    this.#subscriber.close();
  }

  async #ping(): Promise<void> {
    this.#pingAtMs = Infinity;
    let restMs = PING_EVERY_MS;
    try {
      await this.#subscriber.use((redis) => redis.ping(), tryMsFor(this.#server.options.timeoutMs));
      this.#failures = 0;
    } catch (error) {
      // The caller polls meanwhile, and its own calls report an outage.
      restMs = hasCode(error, 'STORE_UNAVAILABLE') ? retryDelayMs(this.#failures++) : 10 * PING_EVERY_MS;
    }
    this.#pingAtMs = performance.now() + restMs;
  }

  async #subscribe(redis: Redis): Promise<void> {
    const channel = `${this.#server.prefix}fairturn:changed`;
    // These are record keys. A job whose id is not one is left to the poll.
    redis.on('message', (_: string, keys: string) => this.#hint(keys.split(' ')));
    // Scripts ignore a refusal to publish, so it would go unnoticed.
    await redis.publish(channel, '');
    await redis.subscribe(channel);
    this.#setListening(true);
  }

  #setListening(isListening: boolean): void {
    if (isListening === this.isListening) return;
    this.isListening = isListening;
    if (!isListening) this.#pingAtMs = 0;
    this.#hint();
  }
}
