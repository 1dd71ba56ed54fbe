// The twin of lua/watches.lua. A change to a marked job gives its row the next number, and rings a bell of its own.
// Marks go by this machine's clock, since those who renew them do, whatever the testing kit's says.
import { idFromContent } from '../../job/id.ts';
import type { Fate } from '../../job/lineage.ts';
import { collected, inPages } from '../../support/batches.ts';
import { CALL_LIMITS } from '../limits.ts';
import { type Glance, WATCH_MS, type Watch, type WatchHint } from '../watching.ts';
import type { Bell } from './bell.ts';
import { LIMIT, type Transaction, type Transactions } from './transaction.ts';
import { LIVE_STATES } from './unique.ts';

const BY_ID = 'SELECT id, until FROM watches WHERE id = ?';
const BY_KEY = 'SELECT id, until FROM jobs CROSS JOIN watches USING (id) WHERE key = ?';

/** Tells watchers of a transaction's changes. While nothing is marked, that costs one look. */
export class Changes {
  readonly #transaction: Transaction;
  readonly #isAnyMarked: boolean;

  constructor(transaction: Transaction) {
    this.#transaction = transaction;
    this.#isAnyMarked = transaction.db.get('SELECT 1 FROM watches LIMIT 1') !== undefined;
  }

  /** `job` is an id, or the key of a row that is still there. */
  add(job: string | number, fate?: Fate | 'completed'): void {
    if (!this.#isAnyMarked) return;
    const { db } = this.#transaction;
    const mark = db.get<{ id: string; until: number }>(typeof job === 'number' ? BY_KEY : BY_ID, job);
    if (!mark) return;
    db.run('REPLACE INTO watches (id, until, fate) VALUES (?, ?, ?)', mark.id, mark.until, fate ?? null);
    this.#transaction.tellsWatchers = true;
  }
}

/** Says whether there may be more. */
export function removeLapsedMarks({ db }: Transaction): boolean {
  const sql = `DELETE FROM watches WHERE number IN (SELECT number FROM watches WHERE until <= ? ${LIMIT})`;
  return db.run(sql, Date.now(), CALL_LIMITS.jobs) === CALL_LIMITS.jobs;
}

function markSome(transaction: Transaction, ids: readonly string[]): void {
  removeLapsedMarks(transaction);
  transaction.db.run(
    `INSERT INTO watches (id, until) SELECT value, ? FROM json_each(?) WHERE true
     ON CONFLICT (id) DO UPDATE SET until = excluded.until`,
    Date.now() + WATCH_MS,
    JSON.stringify(ids),
  );
}

function glanceAt(transaction: Transaction, id: string): Glance {
  const { db } = transaction;
  const row = db.get<{ state: string; token: string | null; progress: string | null }>(
    `SELECT state, token, progress FROM jobs LEFT JOIN running ON job = key WHERE id = ? AND state IN ${LIVE_STATES}`,
    id,
  );
  if (!row) {
    const fate = db.get<{ fate: Fate | null }>('SELECT fate FROM watches WHERE id = ?', id)?.fate;
    return { kind: 'ended', fate: fate ?? undefined };
  }
  const progress = row.progress && idFromContent(transaction.spend(row.progress));
  return { kind: 'live', stamp: `${row.state} ${row.token} ${progress}` };
}

export function sqliteWatch(transactions: Transactions, bell: Bell, hint: WatchHint): Watch {
  let heardUpTo: number | undefined;
  const changedIds = ({ db }: Transaction): string[] | undefined => {
    const from = heardUpTo;
    heardUpTo = db.get<{ last: number }>('SELECT coalesce(max(number), 0) AS last FROM watches')?.last;
    if (from === undefined) return undefined;
    const sql = `SELECT id FROM watches WHERE number > ? ${LIMIT}`;
    const rows = db.all<{ id: string }>(sql, from, CALL_LIMITS.jobs);
    return rows.length < CALL_LIMITS.jobs ? rows.map(({ id }) => id) : undefined;
  };
  // A read that fails is for the caller's own look to report.
  const close = bell.listen(() => void transactions.read(changedIds).then(hint, () => hint()));
  return {
    async mark(ids) {
      for (let from = 0; from < ids.length; from += CALL_LIMITS.jobs)
        await transactions.write((transaction) =>
          markSome(transaction, ids.slice(from, from + CALL_LIMITS.jobs)),
        );
    },
    glance: (ids) =>
      collected(
        inPages(ids, CALL_LIMITS.jobs, (some) =>
          transactions.read((transaction) =>
            transaction.whileAffordable(some, (id) => glanceAt(transaction, id)),
          ),
        ),
      ),
    get isListening() {
      return bell.isHeard;
    },
    close,
  };
}
