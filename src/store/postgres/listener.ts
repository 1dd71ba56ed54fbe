// Hears the store's notifications (`announce` in sql/base.sql), on one connection for all of a client's workers and watches.
import { clearTimeout, setTimeout } from 'node:timers';
import type pg from 'pg';
import { retryDelayMs } from '../../support/waiting.ts';
import { tryMsFor } from '../patience.ts';
import { Connections } from './connections.ts';
import type { Target } from './target.ts';

const KINDS = ['work', 'due', 'job'] as const;

/** `about` is a queue, a time or an id. With none, it may be any. */
export type Hearer = (kind: (typeof KINDS)[number], about?: string) => void;

type Bells = Readonly<Record<'pid' | 'store' | 'workers' | 'watchers', string | null>>;

/** A connection that has gone silent would otherwise never be noticed. */
const PING_MS = 5000;
/** Behind a pooler, the next statement may reach another server process, so LISTEN is of no use and the bells are read. */
const POLL_MS = 20;

export class Listener {
  readonly #target: Target;
  readonly #timeoutMs: number;
  readonly #hearers = new Set<Hearer>();
  #connections: Connections | undefined;
  #subscribed: pg.PoolClient | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** As they were last read, on a connection that still stands. */
  #bells: Bells | undefined;
  #owesWatchers = false;
  #failures = 0;

  constructor(target: Target, timeoutMs: number) {
    // The connection is held for good, so it is not one of the application's.
    this.#target = { ...target, pool: undefined };
    this.#timeoutMs = timeoutMs;
  }

  get isListening(): boolean {
    return this.#bells !== undefined;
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
    this.#connections = this.#subscribed = this.#bells = undefined;
    clearTimeout(this.#timer);
    connections?.close();
  }

  #tell(...news: Parameters<Hearer>): void {
    for (const hearer of this.#hearers) hearer(...news);
  }

  /** Anything may have happened while nothing was heard. */
  #becomes(bells: Bells | undefined): void {
    const hasChanged = this.isListening !== (bells !== undefined);
    this.#bells = bells;
    if (hasChanged) for (const kind of KINDS) this.#tell(kind);
  }

  async #look(connections: Connections): Promise<void> {
    this.#timer = undefined;
    const read = async (client: pg.PoolClient): Promise<Bells> => {
      const bells = await this.#readBells(client);
      if (this.#bells && bells.store !== this.#bells.store)
        throw new Error('the schema is new, and so is its channel');
      return bells;
    };
    // Those who call the store report an outage.
    const bells = await connections.use(read, tryMsFor(this.#timeoutMs)).catch(() => undefined);
    if (connections !== this.#connections) return;
    if (bells && !this.#subscribed) this.#compare(bells);
    this.#becomes(bells);
    this.#failures = bells ? 0 : this.#failures + 1;
    this.#lookIn(
      bells ? (this.#subscribed ? PING_MS : POLL_MS) : retryDelayMs(this.#failures - 1),
      connections,
    );
  }

  #compare({ workers, watchers }: Bells): void {
    if (workers !== this.#bells?.workers) for (const kind of ['work', 'due'] as const) this.#tell(kind);
    // A bell moves before its change is committed. A worker then waits for the lock, but a watcher must look twice.
    const hasMoved = watchers !== this.#bells?.watchers;
    if (hasMoved || this.#owesWatchers) this.#tell('job');
    this.#owesWatchers = hasMoved;
  }

  #lookIn(ms: number, connections: Connections): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#look(connections), ms).unref();
  }

  async #readBells(client: pg.PoolClient): Promise<Bells> {
    const schema = this.#target.quotedSchema;
    const { rows } = await client.query<Bells>(
      `SELECT pg_backend_pid()::text AS pid, $1::regclass::oid::int::text AS store,
         pg_sequence_last_value($2)::text AS watchers, concat(last_value, is_called) AS workers FROM ${schema}.bell`,
      [`${schema}.store_format`, `${schema}.watchers_bell`],
    );
    return rows[0] as Bells;
  }

  /** A pooler gives itself away by making up the id of its process. */
  async #subscribe(client: pg.PoolClient): Promise<void> {
    const connections = this.#connections;
    this.#subscribed = undefined;
    this.#becomes(undefined);
    const { pid, store } = await this.#readBells(client);
    if (pid !== String((client as { processID?: number }).processID)) return;
    client.on('notification', ({ payload = '' }) => {
      const kind = KINDS.find((each) => payload.startsWith(`${each} `));
      if (kind) this.#tell(kind, payload.slice(kind.length + 1));
    });
    await client.query(`LISTEN "fairturn ${Number(store)}"`);
    this.#subscribed = client.once('end', () => {
      if (client !== this.#subscribed || !connections) return;
      this.#becomes(undefined);
      if (this.#timer) this.#lookIn(0, connections);
    });
  }
}
