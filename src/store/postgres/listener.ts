// Hears the store's bell (`ring` in sql/base.sql), on one connection for all of a client's workers.
import { clearTimeout, setTimeout } from 'node:timers';
import type pg from 'pg';
import { retryDelayMs } from '../../support/waiting.ts';
import { Connections } from './connections.ts';
import type { Target } from './target.ts';

export interface News {
  readonly kind: string;
  readonly about: string;
}

type Bell = Readonly<Record<'pid' | 'store' | 'rung', string>>;

/** With no `news`, anything may have happened. */
type Hearer = (news?: News) => void;

/** A connection that has gone silent would otherwise never be noticed. */
const PING_MS = 5000;
/** Behind a pooler, the next statement may reach another server process, so LISTEN is of no use. */
const POLL_MS = 25;

export class Listener {
  readonly #target: Target;
  readonly #timeoutMs: number;
  readonly #hearers = new Set<Hearer>();
  #connections: Connections | undefined;
  #subscribed: pg.PoolClient | undefined;
  #timer: NodeJS.Timeout | undefined;
  #store: string | undefined;
  #lastRung: string | undefined;
  #failures = 0;

  constructor(target: Target, timeoutMs: number) {
    // The connection is held for good, so it is not one of the application's.
    this.#target = { ...target, pool: undefined };
    this.#timeoutMs = timeoutMs;
  }

  /** Whether notifications arrive. Behind a pooler they never do, and the bell is polled. */
  get isListening(): boolean {
    return this.#subscribed !== undefined;
  }

  /** Gives the function that ends it. It keeps no process alive. */
  listen(hearer: Hearer): () => void {
    this.#hearers.add(hearer);
    if (!this.#connections) {
      const opened = (client: pg.PoolClient): Promise<void> => this.#subscribe(client);
      this.#connections = new Connections(this.#target, { most: 1, timeoutMs: this.#timeoutMs, opened });
      void this.#look(this.#connections);
    }
    return () => {
      this.#hearers.delete(hearer);
      if (this.#hearers.size === 0) this.close();
    };
  }

  close(): void {
    const connections = this.#connections;
    this.#connections = undefined;
    this.#subscribed = undefined;
    clearTimeout(this.#timer);
    connections?.close();
  }

  #tell(news?: News): void {
    for (const hearer of this.#hearers) hearer(news);
  }

  async #look(connections: Connections): Promise<void> {
    this.#timer = undefined;
    let restMs: number;
    try {
      const rung = await connections.use(async (client) => {
        const bell = await this.#readBell(client);
        if (bell.store !== this.#store)
          throw new Error('the schema has been made anew, with another channel');
        return bell.rung;
      }, this.#timeoutMs / 2);
      if (!this.isListening && rung !== this.#lastRung) this.#tell();
      this.#lastRung = rung;
      this.#failures = 0;
      restMs = this.isListening ? PING_MS : POLL_MS;
    } catch {
      // Those who call the store report the outage.
      restMs = retryDelayMs(this.#failures++);
    }
    if (connections === this.#connections) this.#lookIn(restMs, connections);
  }

  #lookIn(ms: number, connections: Connections): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#look(connections), ms).unref();
  }

  async #readBell(client: pg.PoolClient): Promise<Bell> {
    const schema = this.#target.quotedSchema;
    const columns =
      'pg_backend_pid()::text AS pid, $1::regclass::oid::int::text AS store, concat(last_value, is_called) AS rung';
    return (await client.query<Bell>(`SELECT ${columns} FROM ${schema}.bell`, [`${schema}.store_format`]))
      .rows[0] as Bell;
  }

  /** A pooler gives itself away by making up the id of its process. */
  async #subscribe(client: pg.PoolClient): Promise<void> {
    const connections = this.#connections;
    const { pid, store } = await this.#readBell(client);
    this.#store = store;
    if (pid !== String((client as { processID?: number }).processID)) return;
    client.on('notification', ({ payload = '' }) => {
      const space = payload.indexOf(' ');
      this.#tell({ kind: payload.slice(0, space), about: payload.slice(space + 1) });
    });
    await client.query(`LISTEN "fairturn ${Number(store)}"`);
    this.#subscribed = client.once('end', () => {
      if (client !== this.#subscribed || !connections || connections !== this.#connections) return;
      this.#subscribed = undefined;
      this.#tell();
      if (this.#timer) this.#lookIn(0, connections);
    });
    this.#tell();
  }
}
