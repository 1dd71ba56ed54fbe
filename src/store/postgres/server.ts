import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type pg from 'pg';
import { callServer, type Patience, rememberMsFor } from '../patience.ts';
import type { StoreOptions } from '../store.ts';
import { Connections } from './connections.ts';
import { type Greeter, greet } from './greeting.ts';
import type { Target } from './target.ts';
import { requestText } from './wire.ts';

/** An exchange, a heartbeat and a chore. Only one call writes at a time, so more would only wait. */
const CONNECTIONS = 3;
/** How long a call that is tried once spends on admitting a large transaction's jobs, before it goes on. */
const ADMIT_MS = 250;

export interface ServerOptions extends StoreOptions, Patience, Greeter {
  readonly reconnected?: () => void;
}

/** Calls the functions of sql/, each by its name less `call_`, on a server that has been checked. */
export class Server {
  readonly options: ServerOptions;
  readonly #target: Target;
  readonly #statement: string;
  readonly #connections: Connections;
  readonly #closing = new AbortController();
  readonly #sender = randomBytes(9).toString('base64url');
  #stamps = 0;

  constructor(target: Target, options: ServerOptions) {
    // In an outage, every call that waits to try again listens to it.
    setMaxListeners(0, this.#closing.signal);
    this.options = options;
    this.#target = target;
    this.#statement = `CALL ${target.quotedSchema}.serve($1, $2, $3, $4, $5, NULL)`;
    this.#connections = new Connections(target, {
      most: CONNECTIONS,
      timeoutMs: options.timeoutMs,
      async opened(client, followsLoss) {
        await greet(client, target, options);
        if (followsLoss) options.reconnected?.();
      },
    });
  }

  read<Reply>(name: string, request: object = {}): Promise<Reply> {
    return this.#call(name, request, false);
  }

  /** For a change that is harmless to make twice. */
  write<Reply = void>(name: string, request: object): Promise<Reply> {
    return this.#call(name, request, true);
  }

  /** For one that is not. Sent again, it gets the first answer. */
  writeOnce<Reply = void>(name: string, request: object): Promise<Reply> {
    const { patient, timeoutMs } = this.options;
    const stamp = patient && {
      stamp: `${this.#sender} ${this.#stamps++}`,
      rememberMs: rememberMsFor(timeoutMs),
    };
    return this.#call(name, { ...request, ...stamp }, true);
  }

  /** Makes sure of the schema, and sets the clock. */
  async greet(): Promise<void> {
    const { options } = this;
    await this.#use(async (client) => options.clock.isSet || greet(client, this.#target, options));
  }

  close(): void {
    this.#closing.abort();
    this.#connections.close();
  }

  async #call<Reply>(name: string, request: object, writes: boolean): Promise<Reply> {
    const home = `${this.#target.quotedSchema}, pg_temp`;
    const values = [home, name, requestText(request), writes, this.options.patient ? Infinity : ADMIT_MS];
    const { rows } = await this.#use((client) => client.query<{ reply: string }>(this.#statement, values));
    return JSON.parse(rows[0]?.reply as string);
  }

  #use<T>(call: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    return callServer(this.#connections, call, this.options, this.#closing.signal);
  }
}
