import { createHash, randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Redis } from 'ioredis';
import { FairturnError } from '../../support/errors.ts';
import { callServer, type Patience, rememberMsFor } from '../patience.ts';
import type { StoreOptions } from '../store.ts';
import type { SyncedClock } from '../synced-clock.ts';
import { Connection } from './connection.ts';
import { isReplica, isReply, needsClusterUrl, needsHashTag, unlessRefused } from './failures.ts';
import { decodeReply, type Reply } from './replies.ts';
import type { Payloads } from './request.ts';
import { SCRIPTS } from './scripts.generated.ts';
import { declaredKeys, hasHashTag } from './slot.ts';
import type { Target } from './target.ts';

export type ScriptName = keyof typeof SCRIPTS;

/** docs/reference/storage.md describes this format. */
const FORMAT = 1;
const OLDEST_REDIS = 7;
const CALLS_A_BITMAP = 8192;

const digests = new Map<ScriptName, string>();

function digestOf(name: ScriptName): string {
  let digest = digests.get(name);
  if (!digest) digests.set(name, (digest = createHash('sha1').update(SCRIPTS[name]).digest('hex')));
  return digest;
}

/** The scripts whose text is on its way over each socket. */
const sending = new WeakMap<Redis, Set<ScriptName>>();

function evaluate(
  redis: Redis,
  name: ScriptName,
  args: readonly (string | Buffer)[],
  hasMissed = false,
): Promise<unknown> {
  return redis.callBuffer('evalsha', [digestOf(name), ...args]).catch((error: Error) => {
    // A restart empties the script cache, even with persistence on.
    if (!error.message.startsWith('NOSCRIPT')) throw error;
    const names = sending.get(redis) ?? new Set();
    // Calls that were made together all miss. The first carries the text, and the others follow it.
    if (names.has(name) && !hasMissed) return evaluate(redis, name, args, true);
    sending.set(redis, names.add(name));
    return redis.callBuffer('eval', [SCRIPTS[name], ...args]).finally(() => names.delete(name));
  });
}

const READS_ONLY = '#!lua flags=no-writes';

/** Rejects on a replica. Whatever else keeps a primary from taking writes, its reads are good. */
async function insistOnPrimary(redis: Redis): Promise<void> {
  await redis.eval('#!lua flags=allow-oom\nreturn 0', 0).catch((error: unknown) => {
    if (!isReply(error) || isReplica(error)) throw error;
  });
}

/** A proxy that hides its shards gives itself away only by refusing keys of two slots in one call. */
function keepsKeysApart(redis: Redis, keys: readonly string[]): Promise<boolean> {
  return redis.eval('return 0', keys.length, ...keys).then(
    () => false,
    (error: unknown) => (isReply(error) ? error.message.includes('CROSSSLOT') : Promise.reject(error)),
  );
}

export interface ServerOptions extends StoreOptions, Patience {
  /** Set from each new socket's first reply. */
  readonly clock: SyncedClock;
  readonly warnOnce: (message: string) => void;
  /** Hears the fields of INFO for each new socket. */
  readonly greeted?: (info: ReadonlyMap<string, string>) => void;
}

/** Runs our scripts on a Redis that has been checked. A `patient` one may send a call twice: see `stamp`. */
export class Server {
  readonly prefix: string;
  readonly options: ServerOptions;
  readonly #target: Target;
  /** How the arguments of every script start: the keys that it declares, and the prefix. */
  readonly #head: readonly string[];
  readonly #connection: Connection;
  readonly #closing = new AbortController();
  /** The sockets that led to a working replica from the start. The URL asked for it, so it may be read. */
  readonly #replicas = new WeakSet<Redis>();
  readonly #sender = randomBytes(9).toString('base64url');
  #calls = 0;

  constructor(target: Target, options: ServerOptions) {
    // In an outage, every call that waits to try again listens to it.
    setMaxListeners(0, this.#closing.signal);
    this.prefix = target.prefix;
    this.options = options;
    this.#target = target;
    const keys = hasHashTag(this.prefix) ? declaredKeys(this.prefix) : [];
    this.#head = [String(keys.length), ...keys, this.prefix];
    this.#connection = new Connection(target, { opened: (redis) => this.#greet(redis) });
  }

  run<Name extends ScriptName>(name: Name, request: object = {}, payloads?: Payloads): Promise<Reply<Name>> {
    const args = [...this.#head, JSON.stringify(request), ...(payloads?.values ?? [])];
    return this.use((redis) => this.#evaluate(redis, name, args)).then(decodeReply<Name>);
  }

  /** The fields by which lua/once.lua knows a call that it has seen. */
  stamp(): { sender: string; call: number; rememberMs: string } {
    const call = this.#calls++;
    return {
      sender: `${this.#sender}:${Math.floor(call / CALLS_A_BITMAP)}`,
      call: call % CALLS_A_BITMAP,
      rememberMs: String(rememberMsFor(this.options.timeoutMs)),
    };
  }

  use<T>(call: (redis: Redis) => Promise<T>): Promise<T> {
    return callServer(this.#connection, call, this.options, this.#closing.signal);
  }

  /** Sets the clock. A new socket has done so by the time that it is used. */
  async askTime(): Promise<void> {
    await this.use(async (redis) => this.options.clock.isSet || this.#hello(redis));
  }

  close(): void {
    this.#closing.abort();
    this.#connection.close();
  }

  /** After a failover the old primary goes on answering reads, from data that may be old. A worker's writes tell it so. */
  #evaluate(redis: Redis, name: ScriptName, args: readonly (string | Buffer)[]): Promise<unknown> {
    const reply = evaluate(redis, name, args);
    const mayBeStale =
      this.options.patient && SCRIPTS[name].startsWith(READS_ONLY) && !this.#replicas.has(redis);
    return mayBeStale ? Promise.all([reply, insistOnPrimary(redis)]).then(([value]) => value) : reply;
  }

  async #greet(redis: Redis): Promise<void> {
    const isTagged = hasHashTag(this.prefix);
    // INFO may be denied to this user, and then the checks on it are skipped.
    const [text = '', isSharded] = await Promise.all([
      unlessRefused(redis.info()),
      !isTagged && keepsKeysApart(redis, declaredKeys(this.prefix)),
    ]);
    const info = new Map(
      [...text.matchAll(/^(\w+):(.*)$/gm)].map(([, name = '', value = '']) => [name, value]),
    );
    if (info.get('master_link_status') === 'up') this.#replicas.add(redis);
    const version = info.get('redis_version');
    if (info.get('cluster_enabled') === '1' && !isTagged) throw needsClusterUrl(this.#target);
    if (isSharded) await this.#refuseUnlessInUse(redis);
    if (Number.parseInt(version ?? '', 10) < OLDEST_REDIS) {
      throw new FairturnError(
        'UNSUPPORTED',
        `${this.#target.url} runs Redis ${version}. Upgrade it to ${OLDEST_REDIS} or later, or Valkey.`,
      );
    }

    const format = await this.#hello(redis);
    if (format !== String(FORMAT)) {
      const found = `${this.#target.url} is in storage format ${format.slice(0, 20)}`;
      throw new FairturnError(
        'STORE_FORMAT',
        `${found}, and this fairturn reads up to format ${FORMAT}. Upgrade fairturn.`,
      );
    }
    this.options.greeted?.(info);
  }

  /** A store with no hash tag works while there is only one shard. To refuse one that exists would strand its jobs. */
  async #refuseUnlessInUse(redis: Redis): Promise<void> {
    const refusal = needsHashTag(this.#target);
    const [formatKey] = declaredKeys(this.prefix);
    if (!(await unlessRefused(redis.exists(formatKey)))) throw refusal;
    this.options.warnOnce(`${refusal.message} The store that is there is used as it is: drain it first.`);
  }

  /** Gives the store's format. */
  async #hello(redis: Redis): Promise<string> {
    const heard = this.options.clock.timing();
    const request = JSON.stringify({ format: FORMAT });
    const { format, nowMs } = decodeReply<'hello'>(await evaluate(redis, 'hello', [...this.#head, request]));
    heard(nowMs);
    return format;
  }
}
