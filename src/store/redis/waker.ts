// Wakes an idle worker. Our own scripts publish when they have work for a sleeper. Ruby only pushes to a
// list, so the empty lists are watched with Redis's client tracking, which reports each one's next change.
import type { Redis } from 'ioredis';
import { repeat, retryDelayMs, sleep } from '../../support/waiting.ts';
import { tryMsFor } from '../patience.ts';
import type { Hints } from '../session.ts';
import { Connection } from './connection.ts';
import { isDenial, unlessRefused } from './failures.ts';
import type { Server } from './server.ts';
import type { Target } from './target.ts';

const INVALIDATIONS = '__redis__:invalidate';
const PING_EVERY_MS = 3000;

export class Waker {
  readonly #target: Target;
  readonly #server: Server;
  readonly #queues: ReadonlySet<string>;
  readonly #hints: Hints;
  readonly #subscriber: Connection;
  readonly #closing = new AbortController();
  /** The lists whose next change Redis will report. */
  readonly #watched = new Set<string>();
  #subscriberId: number | undefined;
  #resting = new AbortController();
  #started = false;

  constructor(target: Target, server: Server, queues: readonly string[], hints: Hints) {
    this.#target = target;
    this.#server = server;
    this.#queues = new Set(queues);
    this.#hints = hints;
    this.#subscriber = new Connection(target, {
      opened: (redis) => this.#subscribe(redis),
      lost: () => this.#resting.abort(),
    });
  }

  start(): void {
    if (this.#started) return;
    this.#started = true;
    let failures = 0;
    void repeat(async () => {
      this.#resting = new AbortController();
      try {
        await this.#subscriber.use((redis) => redis.ping(), tryMsFor(this.#server.options.timeoutMs));
        failures = 0;
        await sleep(PING_EVERY_MS, this.#resting.signal);
        return 0;
      } catch (error) {
        // The worker's other calls report an outage, and its poll finds the work meanwhile.
        return (error as { code?: string }).code === 'STORE_UNAVAILABLE'
          ? retryDelayMs(failures++)
          : 10 * PING_EVERY_MS;
      }
    }, this.#closing.signal);
  }

  /** The worker has found these queues empty, and is going to sleep. */
  watch(queues: Iterable<string>): void {
    const id = this.#subscriberId;
    if (id === undefined) return;
    const lists = [...queues]
      .map((queue) => `${this.#server.prefix}queue:${queue}`)
      .filter((list) => !this.#watched.has(list));
    if (lists.length === 0) return;
    for (const list of lists) this.#watched.add(list);
    const track = (redis: Redis): Promise<unknown[]> =>
      Promise.all([
        redis.call('client', 'tracking', 'on', 'redirect', id, 'optin'),
        redis.call('client', 'caching', 'yes'),
        redis.exists(lists),
      ]);
    this.#server.use(track).then(
      // A push that came before the watch began is not reported.
      ([, , existing]) => existing !== 0 && this.#hints.work(),
      () => {},
    );
  }

  /** The worker's own socket is new. */
  reset(): void {
    // Every node of a cluster hears what is published, but the one that the store has left may be leaving the cluster.
    if (this.#target.cluster) this.#subscriber.renew();
    this.#lookAgain();
  }

  close(): void {
    this.#closing.abort();
    this.#resting.abort();
    this.#subscriber.close();
  }

  async #subscribe(redis: Redis): Promise<void> {
    const own = `${this.#server.prefix}fairturn:`;
    redis.on('message', (channel: string, message: string) => {
      if (channel === `${own}due`) this.#hints.due(Number(message) || 0);
      else if (channel === INVALIDATIONS) this.#lookAgain();
      else if (this.#queues.has(message)) this.#hints.work();
    });
    // Some hosts deny CLIENT, and Ruby's pushes are then found by the poll. On a cluster there are none.
    const id = this.#target.cluster ? undefined : await unlessRefused(redis.client('ID'));
    const warn = (error: unknown): void => this.#warnIfDenied(error, own);
    // Scripts ignore a refusal to publish, so it would go unnoticed. No queue has this name.
    await redis.publish(`${own}wake`, '').catch(warn);
    await redis.subscribe(`${own}wake`, `${own}due`).catch((error: unknown) => {
      warn(error);
      throw error;
    });
    // On its own, since one channel that is denied fails the whole command.
    if (id !== undefined) await unlessRefused(redis.subscribe(INVALIDATIONS));
    this.#subscriberId = id;
    this.#lookAgain();
  }

  #warnIfDenied(error: unknown, own: string): void {
    if (!isDenial(error)) return;
    this.#server.options.warnOnce(
      `${this.#target.url} refuses wake-ups, so a new job can wait for a second. ` +
        `Allow PUBLISH and SUBSCRIBE on the channels ${own}*.`,
    );
  }

  /** Tracking reports only one change, and does not outlive either socket. */
  #lookAgain(): void {
    this.#watched.clear();
    this.#hints.work();
  }
}
