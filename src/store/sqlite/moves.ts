// Every job enters the store, and every state, through this file. It carries out job/destination.ts and job/effect.ts.
import { arrival, type Destination, type Kept, type Place } from '../../job/destination.ts';
import type { Effect } from '../../job/effect.ts';
import type { StoredJob } from '../../job/payload.ts';
import { endOfBatch } from '../../support/batches.ts';
import { CALL_LIMITS } from '../limits.ts';
import { Barriers, type Blocked, blockedIn, type FactsRow, factsOf } from './barriers.ts';
import { putCell } from './cells.ts';
import { awaitSteps, enlist, erase, forget, record, reopen, report } from './journals.ts';
import { moveSome } from './rerank.ts';
import { Totals } from './totals.ts';
import { isRanking, LIMIT, type Transaction, tenantKey } from './transaction.ts';
import type { Standing } from './turns.ts';
import { holdKey, releaseKey } from './unique.ts';
import { LISTED, occupy, type Placeable, type Spot, spotFor } from './waiting.ts';
import { Changes } from './watches.ts';

/** A job due this soon is worth waking the workers for. They find a later one by themselves. */
const SOON_MS = 2000;

export interface Origin {
  readonly payload: string | Buffer;
  readonly standing?: Standing;
  /** The id of the job ahead of it, if it was blocked. */
  readonly behind?: string;
}

function shelve(
  transaction: Transaction,
  state: string,
  atMs: number,
  id: string | null,
  payload: Origin['payload'],
  kept?: Kept,
): void {
  const sql = 'INSERT INTO jobs (id, state, at, ended, result, payload) VALUES (?, ?, ?, ?, ?, ?)';
  transaction.db.run(sql, id, state, atMs, kept ? transaction.nowMs : 0, kept?.result ?? null, payload);
  transaction.part(Totals).add(state, 1);
}

/** Removes a step of the oldest jobs of a state: those from before `beforeMs`, and at least `surplus`. True if it stopped short. */
export function trim(transaction: Transaction, state: string, beforeMs: number, surplus = 0): boolean {
  const { db } = transaction;
  const oldest = `SELECT key, octet_length(payload) AS bytes FROM jobs WHERE state = ? AND at <= ? ORDER BY at, key ${LIMIT}`;
  const overdue = db.all<{ key: number; bytes: number }>(oldest, state, beforeMs, CALL_LIMITS.jobs);
  const jobs =
    surplus > overdue.length
      ? db.all<(typeof overdue)[0]>(oldest, state, Infinity, Math.min(surplus, CALL_LIMITS.jobs))
      : overdue;
  const removed = endOfBatch(jobs, 0, CALL_LIMITS, ({ bytes }) => bytes);
  for (const { key } of jobs.slice(0, removed)) db.run('DELETE FROM jobs WHERE key = ?', key);
  if (removed > 0) transaction.part(Totals).add(state, -removed);
  return removed < jobs.length || removed === CALL_LIMITS.jobs;
}

function keep(transaction: Transaction, kept: Kept): void {
  const { state, job, forMs } = kept;
  shelve(transaction, state, transaction.nowMs + forMs, job.id, job.payload, kept);
  trim(transaction, state, transaction.nowMs);
}

/** `save` writes the job's row, and gives its key. */
function enqueue(
  transaction: Transaction,
  job: Placeable,
  { place, before }: { readonly place: Place; readonly before?: Standing },
  save: (spot: Spot, tenant: string | null) => number,
): void {
  const queue = transaction.edit(job.queue);
  const tenant = tenantKey(job.tenant);
  holdKey(transaction, job);
  const spot = spotFor(transaction, queue, job, place, before);
  occupy(transaction, queue, spot, save(spot, tenant), tenant);
  // One is ranked for each that joins, or a steady flow of new jobs could keep the queue from ever being in order.
  if (spot.lane === LISTED && isRanking(queue) && !transaction.isSpent) moveSome(transaction, queue, 1);
}

function insertQueued(transaction: Transaction, job: StoredJob, place: Place, before?: Standing): void {
  const sql = `INSERT INTO jobs (id, state, queue, tenant, lane, sort, turn, arrival, payload) VALUES (?, 'queued', ?, ?, ?, ?, ?, ?, ?)`;
  enqueue(transaction, job, { place, before }, ({ lane, sort, turn, arrival }, tenant) =>
    transaction.db.insert(sql, job.id, job.queue, tenant, lane, sort, turn, arrival, job.payload),
  );
}

function announce(transaction: Transaction, dueAtMs: number): void {
  if (dueAtMs < transaction.nowMs + SOON_MS) transaction.rings = true;
}

function putOff(
  transaction: Transaction,
  job: StoredJob,
  state: 'scheduled' | 'retrying',
  atMs: number,
): void {
  holdKey(transaction, job);
  shelve(transaction, state, atMs, job.id, job.payload);
  announce(transaction, atMs);
}

/** For a job that has nothing to be blocked by. One that was suspended has the standing of its last run. */
function pass(transaction: Transaction, job: StoredJob, atMs: number | null, before?: Standing): void {
  if (atMs !== null && atMs > transaction.nowMs) putOff(transaction, job, 'scheduled', atMs);
  else insertQueued(transaction, job, before ? 'front' : 'back', before);
}

function insertBlocked(
  transaction: Transaction,
  job: StoredJob,
  atMs: number | null,
  { behind, standing }: Omit<Origin, 'payload'>,
): void {
  holdKey(transaction, job);
  transaction.db.run(
    `INSERT INTO jobs (id, state, at, queue, tenant, barrier, behind, turn, arrival, facts, payload)
     VALUES (?, 'blocked', ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    job.id,
    atMs,
    job.queue,
    tenantKey(job.tenant),
    behind === undefined ? null : (job.barrier as string),
    behind ?? null,
    standing?.turn ?? null,
    standing?.arrival ?? null,
    factsOf(job, atMs),
    job.payload,
  );
  transaction.part(Totals).add('blocked', 1);
}

function block(transaction: Transaction, job: StoredJob, atMs: number | null, wasBehind?: string): void {
  const behind = wasBehind ?? transaction.part(Barriers).join(job.barrier as string, job.id);
  if (behind === undefined) pass(transaction, job, atMs);
  else insertBlocked(transaction, job, atMs, { behind });
}

function suspend(
  transaction: Transaction,
  { job, steps, atMs }: Extract<Destination, { to: 'suspended' }>,
  standing: Standing | undefined,
): void {
  const queue = transaction.queue(job.queue);
  if (!queue.controls.hasParents) transaction.control(queue, { hasParents: true });
  if (awaitSteps(transaction, job.id, steps)) insertBlocked(transaction, job, atMs ?? null, { standing });
  else pass(transaction, job, atMs ?? null, standing);
}

const UNBLOCK = 'UPDATE jobs SET barrier = NULL, behind = NULL, facts = NULL';
const TO_QUEUE = `${UNBLOCK}, state = 'queued', at = NULL, lane = ?, sort = ?, turn = ?, arrival = ? WHERE key = ?`;

/** Its row is changed where it is, which writes fewer pages than a move does. */
function unblock(transaction: Transaction, { key, job, atMs }: Blocked, before?: Standing): void {
  const { db, nowMs } = transaction;
  transaction.part(Totals).add('blocked', -1);
  transaction.part(Changes).add(key);
  if (atMs !== null && atMs > nowMs) {
    db.run(`${UNBLOCK}, state = 'scheduled' WHERE key = ?`, key);
    transaction.part(Totals).add('scheduled', 1);
    return announce(transaction, atMs);
  }
  enqueue(transaction, job, { place: before ? 'front' : 'back', before }, ({ lane, sort, turn, arrival }) => {
    db.run(TO_QUEUE, lane, sort, turn, arrival, key);
    return key;
  });
}

/** The parent may have been cancelled or deleted since it was suspended. */
function resume(transaction: Transaction, id: string): void {
  const sql = `SELECT key, facts, turn, arrival FROM jobs WHERE id = ? AND state = 'blocked' AND behind IS NULL`;
  const row = transaction.db.get<FactsRow & Standing>(sql, id);
  if (row) unblock(transaction, blockedIn(transaction, row), row);
}

function carryOutOne(transaction: Transaction, effect: Effect): void {
  switch (effect.kind) {
    case 'add':
      return deliver(transaction, arrival(effect.job, effect.dueAtMs), effect.job);
    case 'put':
      return putCell(transaction, effect);
    case 'release':
      return releaseKey(transaction, effect.key, effect.id);
    case 'leave': {
      const next = transaction.part(Barriers).leave(effect.barrier, effect.id);
      return next && unblock(transaction, next);
    }
    case 'record':
      return record(transaction, effect);
    case 'enlist':
      return enlist(transaction, effect);
    case 'report':
      return report(transaction, effect) ? resume(transaction, effect.journal) : undefined;
    case 'reopen':
      return reopen(transaction, effect);
    case 'forget':
      return forget(transaction, effect);
    case 'erase':
      return void erase(transaction, effect.journal);
  }
}

export function carryOut(transaction: Transaction, effects: readonly Effect[] = []): void {
  for (const effect of effects) carryOutOne(transaction, effect);
}

/** The job must have no row: a move deletes the old one first. */
export function deliver(transaction: Transaction, destination: Destination, origin: Origin): void {
  const { nowMs, options } = transaction;
  if (destination.effects) carryOut(transaction, destination.effects);

  switch (destination.to) {
    case 'gone':
      if (destination.kept) keep(transaction, destination.kept);
      return;
    case 'dead': {
      const { job, atMs } = destination;
      shelve(transaction, 'dead', atMs, job?.id ?? null, job?.payload ?? origin.payload);
      trim(
        transaction,
        'dead',
        nowMs - options.deadSet.ageMs.most,
        transaction.part(Totals).of('dead') - options.deadSet.jobs.most,
      );
      return;
    }
    case 'scheduled':
    case 'retrying':
      return putOff(transaction, destination.job, destination.to, destination.atMs);
    case 'blocked':
      return block(transaction, destination.job, destination.atMs ?? null, origin.behind);
    case 'suspended':
      return suspend(transaction, destination, origin.standing);
    case 'queue':
      return insertQueued(transaction, destination.job, destination.place, origin.standing);
  }
}
