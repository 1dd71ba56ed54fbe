import { STEP_SPAN } from '../../job/lineage.ts';
import type { Journals } from '../journals.ts';
import { sqliteCommitter } from './commit.ts';
import { areLive, find } from './entries.ts';
import { erase } from './journals.ts';
import { LIMIT, type Transaction, type Transactions } from './transaction.ts';

const PAGE = 200;

const counted = (failed: 0 | 1): string => `(
  SELECT count(*) FROM children c INDEXED BY children_by_state
  WHERE c.journal = s.journal AND failed = ${failed} AND position >= number * ${STEP_SPAN} AND position < (number + 1) * ${STEP_SPAN}
)`;
const STEPS = `SELECT number, head, ${counted(0)} AS pending, ${counted(1)} AS failed FROM steps s WHERE journal = ? ORDER BY number`;

/** Each is found by a seek, however many steps the one before has. */
const IDS = `
  WITH RECURSIVE walk(id) AS (
    SELECT min(journal) FROM steps WHERE journal > ?
    UNION ALL SELECT (SELECT min(journal) FROM steps WHERE journal > id) FROM walk WHERE id IS NOT NULL LIMIT ${PAGE}
  )
  SELECT id FROM walk WHERE id IS NOT NULL`;

const CHILDREN = `
  SELECT position, id FROM children INDEXED BY children_by_state
  WHERE journal = ? AND failed = ? AND position >= ? ORDER BY position ${LIMIT}`;

const VALUE = 'SELECT value FROM step_values WHERE journal = ? AND key = ?';

export function sqliteJournals(transactions: Transactions): Journals {
  return {
    ...sqliteCommitter(transactions),
    ids: (after) => transactions.read(({ db }) => db.all<{ id: string }>(IDS, after).map(({ id }) => id)),
    steps: (journal) => transactions.read(({ db }) => db.all(STEPS, journal)),

    values: (journal, keys) =>
      transactions.read((transaction) =>
        transaction.whileAffordable(keys, (key) =>
          transaction.spend(transaction.db.get<{ value: string }>(VALUE, journal, key)?.value),
        ),
      ),

    children: (journal, state, from, most) =>
      transactions.read(({ db }) => db.all(CHILDREN, journal, Number(state === 'failed'), from, most)),

    async erase(journal) {
      const eraseSome = (transaction: Transaction): boolean => {
        transaction.db.markBulk();
        return erase(transaction, journal);
      };
      while (!(await transactions.write(eraseSome)));
    },

    find: (ids) =>
      transactions.read((transaction) =>
        transaction.whileAffordable(ids, (id) => {
          const entry = find(transaction, id);
          transaction.spend(entry?.payload);
          return entry;
        }),
      ),

    async ended(ids) {
      const live = await areLive(transactions, ids);
      return ids.filter((_, index) => !live[index]);
    },
  };
}
