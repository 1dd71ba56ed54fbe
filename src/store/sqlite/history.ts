// The twin of lua/history.lua.
import { SPANS, SUMS, type Sums, type Tally } from '../history.ts';
import type { Buckets } from '../inspection.ts';
import { CALL_LIMITS } from '../limits.ts';
import { LIMIT, type Transaction } from './transaction.ts';

const BUCKET = 'span = ? AND start = ?';
const ADD = `UPDATE history SET completed = completed + ?, failed = failed + ?, dead = dead + ?,
  waited_ms = waited_ms + ?, ran_ms = ran_ms + ? WHERE ${BUCKET} AND series = ?`;
const ADD_IF_ROOM = `INSERT INTO history SELECT ?, ?, ?, ?, ?, ?, ?, ?
  WHERE (SELECT 1 FROM history WHERE ${BUCKET} LIMIT 1 OFFSET ? - 1) IS NULL`;

export function addTallies({ db }: Transaction, tallies: readonly Tally[]): void {
  for (const tally of tallies) {
    const { spanMs, fromMs, series, room } = tally;
    const sums = SUMS.map((sum) => tally[sum]);
    if (db.run(ADD, ...sums, spanMs, fromMs, series) === 0)
      db.run(ADD_IF_ROOM, spanMs, fromMs, series, ...sums, spanMs, fromMs, room);
  }
}

/** A look-up for each bucket, since a range would pass over every other series. */
export function readHistory(
  { db }: Transaction,
  series: string,
  { spanMs, fromMs, toMs }: Buckets,
): (Sums & { fromMs: number })[] {
  const starts = Array.from({ length: (toMs - fromMs) / spanMs }, (_, index) => fromMs + index * spanMs);
  return db.all(
    `SELECT start AS fromMs, completed, failed, dead, waited_ms AS waitedMs, ran_ms AS ranMs
     FROM json_each(?) CROSS JOIN history ON span = ? AND start = value AND series = ?`,
    JSON.stringify(starts),
    spanMs,
    series,
  );
}

/** Says whether there may be more. */
export function removeOldHistory({ db, nowMs }: Transaction): boolean {
  const sql = `DELETE FROM history WHERE (span, start, series) IN
    (SELECT span, start, series FROM history WHERE span = ? AND start < ? ${LIMIT})`;
  return SPANS.some(
    ({ spanMs, keptMs }) =>
      db.run(sql, spanMs, nowMs - keptMs - spanMs, CALL_LIMITS.jobs) === CALL_LIMITS.jobs,
  );
}
