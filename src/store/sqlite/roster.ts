import type { Roster } from '../inspection.ts';
import { ACTIVITY, type Beat, type RemoteCommand, type WorkerIdentity } from '../session.ts';
import { rosterOver, workerRecordOf } from '../worker-record.ts';
import type { Transaction, Transactions } from './transaction.ts';

/** Shows the worker and its activity to others, and collects any command for it. Its row must exist. */
export function publish({ db }: Transaction, worker: WorkerIdentity, beat: Beat): RemoteCommand | undefined {
  const row = db.get<{ command: RemoteCommand | null }>(
    'SELECT command FROM workers WHERE id = ?',
    worker.id,
  );
  db.run('UPDATE workers SET info = ?, command = NULL WHERE id = ?', workerRecordOf(worker, beat), worker.id);

  for (const [queue, { fromMs, toMs, started, finished, failed, waitedMs }] of beat.activity) {
    const bucket = Math.floor(toMs / ACTIVITY.bucketMs);
    db.run(
      `INSERT INTO activity VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
         from_ms = min(from_ms, excluded.from_ms), to_ms = max(to_ms, excluded.to_ms), started = started + excluded.started,
         finished = finished + excluded.finished, failed = failed + excluded.failed, waited_ms = waited_ms + excluded.waited_ms`,
      queue,
      bucket,
      fromMs,
      toMs,
      started,
      finished,
      failed,
      waitedMs,
    );
    db.run('DELETE FROM activity WHERE queue = ? AND bucket <= ?', queue, bucket - ACTIVITY.buckets);
  }
  return row?.command ?? undefined;
}

export function sqliteRoster(transactions: Transactions, leasesLapse: boolean): Roster {
  return rosterOver({
    records: () =>
      transactions.read(({ db, nowMs }) => {
        const sql = 'SELECT info FROM workers WHERE info IS NOT NULL AND lease_until > ? ORDER BY rowid';
        return db.all<{ info: string }>(sql, leasesLapse ? nowMs : 0).map(({ info }) => info);
      }),
    command: (workerId, command) =>
      transactions.write(({ db }) => {
        db.run("UPDATE workers SET command = ? WHERE id = ? AND command IS NOT 'stop'", command, workerId);
      }),
  });
}
