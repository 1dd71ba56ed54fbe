// The twin of lua/barriers.lua. The jobs at a barrier form a chain: each but the first is blocked, and names the job that it
// is `behind`. An index by barrier would have each ending write a page of its own.
import type { StoredJob } from '../../job/payload.ts';
import type { BlockedPage, BlockedPlace, Position, Side } from '../inspection.ts';
import { MOST_WALKED } from '../limits.ts';
import type { First } from '../session.ts';
import { type ShelvedRow, shelvedEntry } from './entries.ts';
import type { Transaction } from './transaction.ts';
import type { Placeable } from './waiting.ts';

const PAGE = 200;

type ChainRow = ShelvedRow & Readonly<Record<'id' | 'barrier' | 'behind', string>>;

export interface FactsRow {
  readonly key: number;
  readonly facts: string;
}

/** A blocked job, without its payload. */
export interface Blocked {
  readonly key: number;
  readonly job: Placeable;
  readonly atMs: number | null;
}

/** What it takes to place a job. It is kept beside a blocked one, whose payload then need not be read. */
export function factsOf(job: StoredJob, atMs: number | null): string {
  const { id, queue, priority, tenant, tenantWeight, cost, enqueuedAtMs, unique, payload } = job;
  return JSON.stringify([
    id,
    queue,
    priority,
    tenant,
    tenantWeight,
    cost,
    enqueuedAtMs,
    unique,
    atMs,
    payload.length,
  ]);
}

/** Changing a row writes all of it, so its size is spent. */
export function blockedIn(transaction: Transaction, row: FactsRow): Blocked {
  const [id, queue, priority, tenant, tenantWeight, cost, since, unique, atMs, length] = JSON.parse(
    row.facts,
  );
  transaction.spend({ length });
  const job = {
    id,
    queue,
    priority,
    tenant: tenant ?? undefined,
    tenantWeight,
    cost,
    enqueuedAtMs: since ?? undefined,
    unique,
  };
  return { key: row.key, job, atMs };
}

function nextBehind(transaction: Transaction, behind: string): Blocked | undefined {
  const row = transaction.db.get<FactsRow>('SELECT key, facts FROM jobs WHERE behind = ?', behind);
  return row && blockedIn(transaction, row);
}

export class Barriers {
  readonly #transaction: Transaction;
  /** By barrier, the job that has become its first. They are written together. */
  readonly #newFirsts = new Map<string, string>();

  constructor(transaction: Transaction) {
    this.#transaction = transaction;
  }

  /** Gives the id of the job that this one is behind, unless it is first. */
  join(barrier: string, id: string): string | undefined {
    const { db } = this.#transaction;
    const ends = db.get<{ first: string; last: string }>(
      'SELECT first, last FROM barriers WHERE name = ?',
      barrier,
    );
    const first = ends && (this.#newFirsts.get(barrier) ?? ends.first);
    if (first !== id) db.run('REPLACE INTO barriers VALUES (?, ?, ?)', barrier, first ?? id, id);
    return first === id ? undefined : ends?.last;
  }

  /** Closes the gap that a blocked job has left. */
  unlink(barrier: string, id: string, behind: string): void {
    const { db } = this.#transaction;
    const next = nextBehind(this.#transaction, id);
    if (next) db.run('UPDATE jobs SET behind = ? WHERE key = ?', behind, next.key);
    else db.run('UPDATE barriers SET last = ? WHERE name = ?', behind, barrier);
  }

  /** For a job that is not blocked. Gives the one that was behind it, for the caller to unblock. */
  leave(barrier: string, id: string): Blocked | undefined {
    const next = nextBehind(this.#transaction, id);
    if (next) this.#newFirsts.set(barrier, next.job.id);
    else if (this.#transaction.db.run('DELETE FROM barriers WHERE name = ? AND last = ?', barrier, id) > 0)
      this.#newFirsts.delete(barrier);
    return next;
  }

  flush(): void {
    if (this.#newFirsts.size === 0) return;
    const sql = 'UPDATE barriers SET first = value FROM json_each(?) WHERE name = key';
    this.#transaction.db.run(sql, JSON.stringify(Object.fromEntries(this.#newFirsts)));
  }
}

export function firsts({ db }: Transaction, after: string): First[] {
  return db.all(
    `SELECT name AS barrier, first AS id FROM barriers WHERE name > ? ORDER BY name LIMIT ${PAGE}`,
    after,
  );
}

export function positionAtBarrier({ db }: Transaction, key: number): Position | undefined {
  const row = db.get<{ ahead: number; firstId: string }>(
    `WITH RECURSIVE walk(id) AS (
       SELECT behind FROM jobs WHERE key = ?
       UNION ALL SELECT behind FROM walk JOIN jobs USING (id) WHERE behind IS NOT NULL LIMIT ${MOST_WALKED}
     )
     SELECT (SELECT count(*) FROM walk) AS ahead, first AS firstId FROM jobs JOIN barriers ON name = barrier WHERE key = ?`,
    key,
    key,
  );
  return row && { ...row, aheadIsMinimum: row.ahead === MOST_WALKED };
}

export function blockedPage(
  transaction: Transaction,
  prefix: string,
  side: Side,
  from: BlockedPlace = { barrier: prefix },
): BlockedPage {
  const { db } = transaction;
  const barriers = db.all<{ barrier: string; first: string; last: string }>(
    `SELECT name AS barrier, first, last FROM barriers WHERE name >= ? AND name < ? || x'ff' ORDER BY name LIMIT ${PAGE + 1}`,
    from.barrier,
    prefix,
  );
  const rowOf = (id: string): ChainRow | undefined =>
    db.get('SELECT * FROM jobs WHERE id = ? AND behind IS NOT NULL', id);
  const rowBehind = (id: string): ChainRow | undefined => db.get('SELECT * FROM jobs WHERE behind = ?', id);
  const resumed = from.id === undefined ? undefined : rowOf(from.id);
  const jobs: BlockedPage['jobs'][number][] = [];
  for (const [index, { barrier, first, last }] of barriers.entries()) {
    if (index === PAGE) return { jobs, rest: { barrier } };
    let row = resumed?.barrier === barrier ? resumed : side === 'front' ? rowBehind(first) : rowOf(last);
    for (; row; row = side === 'front' ? rowBehind(row.id) : rowOf(row.behind)) {
      if (jobs.length === PAGE || transaction.isSpent) return { jobs, rest: { barrier, id: row.id } };
      transaction.spend(row.payload);
      jobs.push({ barrier, id: row.id, entry: shelvedEntry(row) });
    }
  }
  return { jobs };
}
