import { Redis, type RedisOptions } from 'ioredis';
import { ChurningSet } from '../../support/churning-set.ts';
import { formatDuration } from '../../support/duration.ts';
import { FairturnError, StoreError } from '../../support/errors.ts';
import { deferred } from '../../support/waiting.ts';
import { setDeadline } from '../patience.ts';
import { masterOfSlot } from './cluster.ts';
import { Dialer } from './dialer.ts';
import { explained, isReply, isSlotMoving } from './failures.ts';
import { Sentinels } from './sentinels.ts';
import type { Target } from './target.ts';

/** Left to itself, ioredis sends a call again after a lost reply, and queues calls for ever while it is down. */
const NO_RECOVERY: RedisOptions = {
  lazyConnect: true,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  maxRetriesPerRequest: 0,
  retryStrategy: null,
  reconnectOnError: null,
  disconnectTimeout: 0,
  commandTimeout: undefined,
  keyPrefix: undefined,
  protocol: 2,
  // While a server loads its data, this check would sleep for up to 10 s, on a timer that outlives the socket.
  enableReadyCheck: false,
  sentinels: undefined,
};

export interface ConnectionHooks {
  /** Runs on each new socket, before any call. */
  readonly opened: (redis: Redis) => Promise<void>;
  readonly lost?: () => void;
}

interface Link {
  readonly redis: Redis;
  readonly dialer: Dialer;
  readonly ready: Promise<unknown>;
  isReady: boolean;
  /** Rejects each call in flight. */
  readonly calls: ChurningSet<(error: unknown) => void>;
}

/** One socket at a time, opened on demand. Every call has a deadline, and a socket that misses one is replaced. */
export class Connection {
  readonly #target: Target;
  readonly #hooks: ConnectionHooks;
  readonly #sentinels: Sentinels | undefined;
  /** The current one, and those that only wait for their last answers. */
  readonly #links = new Set<Link>();
  #link: Link | undefined;
  #closed = false;

  constructor(target: Target, hooks: ConnectionHooks) {
    this.#target = target;
    this.#hooks = hooks;
    // After a failover the old master may go on taking writes for a while, all of which are then thrown away.
    const moved = (): void => this.#dropAll(new Error('the master has moved'));
    this.#sentinels = target.options.sentinels ? new Sentinels(target, moved) : undefined;
  }

  /** Tries once. */
  use<T>(call: (redis: Redis) => Promise<T>, timeoutMs: number): Promise<T> {
    if (this.#closed) return Promise.reject(new FairturnError('CLIENT_CLOSED', 'The connection was closed.'));
    const link = (this.#link ??= this.#open());
    this.#sentinels?.check();
    const { promise, resolve, reject } = deferred<T>();
    let wasSent = false;

    const finish = (): boolean => {
      cancel();
      return link.calls.delete(fail);
    };
    const fail = (cause: unknown): void => {
      if (!finish()) return;
      const error = explained(cause, this.#target, wasSent, link.isReady ? undefined : link.dialer.latest);
      if (error instanceof StoreError && error.code === 'STORE_UNAVAILABLE') this.#distrust(link, cause);
      this.#dropIfSpent(link);
      reject(error);
    };
    const send = async (): Promise<void> => {
      if (!link.calls.has(fail)) return;
      wasSent = true;
      const value = await call(link.redis);
      if (finish()) resolve(value);
      this.#dropIfSpent(link);
    };
    const cancel = setDeadline(timeoutMs, () => fail(new Error(`no answer in ${formatDuration(timeoutMs)}`)));

    link.calls.add(fail);
    (link.isReady ? send() : link.ready.then(send)).catch(fail);
    return promise;
  }

  /** The next call opens a new socket. The old one lasts until its calls have their answers. */
  renew(): void {
    const link = this.#link;
    if (!link) return;
    this.#link = undefined;
    this.#hooks.lost?.();
    this.#dropIfSpent(link);
  }

  close(): void {
    this.#closed = true;
    this.#sentinels?.close();
    this.#dropAll(new Error('the connection was closed'));
  }

  #open(): Link {
    const target = this.#target;
    const dialer = new Dialer(target);
    const options = { Connector: dialer.Connector, ...target.options, ...NO_RECOVERY };
    const redis = new Redis(options);
    const open = async (): Promise<void> => {
      const master = target.cluster
        ? masterOfSlot(target, target.cluster, options)
        : this.#sentinels?.master();
      if (master) {
        Object.assign(redis.options, await master);
        if (!this.#links.has(link)) throw new Error('the connection was given up');
      }
      await redis.connect();
      // Only calls in flight, through their timers, keep the process alive.
      redis.stream.unref();
      await this.#hooks.opened(redis);
      link.isReady = true;
    };
    // An error while connecting, such as a database that doesn't exist, would otherwise leave the socket usable.
    redis.on('error', (error) => this.#drop(link, error));
    redis.on('end', () => this.#drop(link, new Error('the connection was lost')));
    const link: Link = { redis, dialer, ready: open(), isReady: false, calls: new ChurningSet() };
    link.ready.catch((error: unknown) => this.#drop(link, error));
    this.#links.add(link);
    return link;
  }

  #distrust(link: Link, cause: unknown): void {
    if (!isReply(cause)) this.#drop(link, new Error(describeLoss(cause)));
    // The name may lead to another server by now. This one still answers, so the other calls needn't be left in doubt.
    else if (link === this.#link && !isSlotMoving(cause)) this.renew();
  }

  #dropIfSpent(link: Link): void {
    if (link !== this.#link && link.calls.size === 0) this.#drop(link, undefined);
  }

  #dropAll(cause: Error): void {
    for (const link of this.#links) this.#drop(link, cause);
  }

  #drop(link: Link, cause: unknown): void {
    if (!this.#links.delete(link)) return;
    const wasCurrent = link === this.#link;
    if (wasCurrent) this.#link = undefined;
    link.redis.disconnect();
    // A connector from the `redis` option has a socket that the dialer doesn't know.
    link.redis.stream?.destroy();
    link.dialer.hangUp();
    for (const fail of link.calls) fail(cause);
    if (wasCurrent) this.#hooks.lost?.();
  }
}

/** The other calls on a socket share its loss, but not the server's verdict on one of them. */
function describeLoss(cause: unknown): string {
  return cause instanceof Error ? cause.message : 'the connection was lost';
}
