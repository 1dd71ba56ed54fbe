import { randomBytes } from 'node:crypto';
import { collected } from '../../support/batches.ts';
import type { Hints, Refusal, Revocation, Session, WorkerIdentity } from '../session.ts';
import type { Bell } from './bell.ts';
import { Claim } from './claim.ts';
import { heldBy, readLeases, renew } from './held.ts';
import { addTallies } from './history.ts';
import { publish } from './roster.ts';
import { settle } from './settle.ts';
import type { Transactions } from './transaction.ts';
import { sqliteUpkeep } from './upkeep.ts';
import { Changes } from './watches.ts';

export interface SessionParts {
  readonly transactions: Transactions;
  readonly bell: Bell;
  /** False in memory, where there is no other process to outlive this one. */
  readonly leasesLapse: boolean;
}

export function sqliteSession(
  { transactions, bell, leasesLapse }: SessionParts,
  worker: WorkerIdentity,
  hints: Hints,
): Session {
  const closing = new AbortController();
  const own: Transactions = {
    read: (work) => transactions.read(work),
    write: (work) => transactions.write(work, closing.signal),
  };
  const nonce = randomBytes(6).toString('hex');
  const claimant = { workerId: worker.id, token: '', claims: 0 };
  const stopListening = bell.listen(() => {
    hints.work();
    hints.due(0);
  });

  return {
    exchange: (settlements, plan) =>
      own.write((transaction) => {
        const refused = new Map<number, Refusal>();
        settlements.forEach((settlement, index) => {
          const refusal = settle(transaction, settlement);
          if (refusal) refused.set(index, refusal);
        });
        if (!plan) return { refused, offers: new Map() };
        const claimsBefore = claimant.claims;
        claimant.token = `${nonce}:${claimsBefore}`;
        const offers = new Claim(transaction, claimant).walk(plan);
        // A worker that was taken for dead must be listed again before it holds anything.
        if (claimant.claims > claimsBefore) renew(transaction, worker.id, worker.leaseMs, worker.leaseMs / 2);
        return { refused, offers };
      }),

    async unknownLeases(isKnown) {
      const held = await own.read((transaction) => heldBy(transaction, worker.id));
      return collected(
        readLeases(
          own,
          held.filter((lease) => !isKnown(lease)),
          false,
        ),
      );
    },

    beat: (beat) =>
      own.write((transaction) => {
        renew(transaction, worker.id, worker.leaseMs);
        const revoked = new Map<number, Revocation>();
        beat.slots.forEach(({ lease }, index) => {
          const sql = 'SELECT cancelled FROM running WHERE job = ? AND token = ?';
          const row = transaction.db.get<{ cancelled: number }>(sql, Number(lease.key), lease.token);
          if (!row || row.cancelled) revoked.set(index, row ? 'cancelled' : 'lost');
        });
        addTallies(transaction, beat.tallies);
        return { revoked, command: publish(transaction, worker, beat) };
      }),

    remaining: () =>
      own.read((transaction) =>
        worker.queues
          .map(({ name }) => transaction.queue(name))
          .reduce((sum, { ranked, listed, running }) => sum + ranked + listed + running, 0),
      ),

    note: (lease, { progress, alone }) =>
      own.write((transaction) => {
        const sql =
          'UPDATE running SET progress = coalesce(?, progress), alone = max(alone, ?) WHERE job = ? AND token = ?';
        const key = Number(lease.key);
        if (transaction.db.run(sql, progress ?? null, Number(alone === true), key, lease.token) > 0)
          transaction.part(Changes).add(key);
      }),

    upkeep: sqliteUpkeep(own, worker, leasesLapse),

    leave: (holdsNothing) =>
      own.write(({ db }) => {
        db.run(
          holdsNothing
            ? 'DELETE FROM workers WHERE id = ?'
            : 'UPDATE workers SET lease_until = 0 WHERE id = ?',
          worker.id,
        );
      }),

    close() {
      closing.abort();
      stopListening();
    },
  };
}
