// Gives ranked jobs their turns (see scheduling/turns.ts). The jobs of one score form a level. A level has
// rows in `turns` only while it holds a job with a tenant; until then, the next turn is the last one plus a step.
import type { Place } from '../../job/destination.ts';
import { shareOf } from '../../job/payload.ts';
import { HELD_AGAIN, nextTurn, stepFrom, TURN } from '../../scheduling/turns.ts';
import { Tenants } from './tenants.ts';
import { isLined, type Queue, type Transaction } from './transaction.ts';

export interface Standing {
  readonly turn: number;
  readonly arrival: number;
}

interface Figures {
  last: number;
  served: number;
  jobs: number;
}

const NO_FIGURES: Readonly<Figures> = { last: 0, served: 0, jobs: 0 };

/**
 * A tenant's row, or under the tenant '' the level's own, whose `last` is that of the jobs with no tenant.
 * In a tenant's row, `served` is the turn before which its next job doesn't start.
 */
interface Row extends Figures {
  readonly key: readonly [queue: string, sort: number, tenant: string];
  readonly saved: Readonly<Figures>;
  /** In a level's row, and never stored: what the tenant of the latest start still owed, if that was its last job. */
  forgiven: number;
}

interface Joining {
  readonly sort: number;
  readonly tenant: string | null;
  readonly weight: number;
  readonly cost: number;
  readonly place: Place;
  readonly before: Standing | undefined;
}

export interface Ranked {
  readonly sort: number;
  readonly tenant: string | null;
  readonly turn: number;
}

const LEVEL = 'FROM waiting WHERE queue = ? AND lane = 0 AND sort = ?';

export class Turns {
  readonly #transaction: Transaction;
  readonly #rows = new Map<string, Row>();
  readonly #lastTurns = new Map<string, number>();

  constructor(transaction: Transaction) {
    this.#transaction = transaction;
  }

  /** Whether a job that joins this level takes turns with others, as opposed to standing by its arrival. */
  applyTo(queue: Queue, sort: number, tenant: string | null): boolean {
    return tenant !== null || (queue.tenant_jobs > 0 && this.#row(queue, sort, '').jobs > 0);
  }

  join(queue: Queue, joining: Joining): number {
    const { sort, tenant, weight, cost, place, before } = joining;
    if (cost > 1 && tenant === null && !queue.controls.hasCosts)
      this.#transaction.control(queue, { hasCosts: true });
    if (!this.applyTo(queue, sort, tenant)) return this.#joinWithoutTenants(queue, joining);

    const level = this.#row(queue, sort, '');
    if (level.jobs === 0) {
      // The turn of the job in front has come, so whatever their weights, only one that is put back gets ahead of it.
      level.served = Math.max(0, (this.#firstTurn(queue, sort) ?? 0) - (place === 'front' ? TURN : 0));
      level.last = this.#lastTurn(queue, sort);
    }
    this.#lastTurns.clear();
    const own = tenant === null ? level : this.#row(queue, sort, tenant);
    if (tenant !== null) this.#count(queue, level, own, 1);
    const firstTurn = (): number => this.#firstTurn(queue, sort) ?? Infinity;
    if (place === 'front' && before && this.#isHeldAgain(queue, tenant, before)) {
      own.served = Math.max(own.served, level.served + cost * stepFrom(level.served, weight));
      return HELD_AGAIN;
    }
    if (place === 'front' && before)
      return isLined(queue) ? 0 : Math.min(before.turn, level.served, firstTurn());
    const joinsMidRound = own.last < level.served && firstTurn() <= level.served;
    const turn = nextTurn(own.last, level.served, weight, joinsMidRound);
    own.last = turn + (cost - 1) * stepFrom(turn, weight);
    return turn;
  }

  /** The turn at which a tenant's next job starts, in a queue that has lines. */
  effective(queue: Queue, { sort, tenant, turn }: Ranked): number {
    if (turn === 0 || tenant === null || queue.tenant_jobs === 0) return turn;
    return Math.max(turn, this.#row(queue, sort, tenant).served);
  }

  /** For the job in front, which waits for the queue's budget. Its turn has come, so jobs that arrive now go behind it. */
  reach(queue: Queue, sort: number, turn: number): void {
    const level = queue.tenant_jobs > 0 && this.#row(queue, sort, '');
    if (level && level.jobs > 0) level.served = Math.max(level.served, turn);
  }

  /**
   * In a queue that has lines, a job starts at its effective turn. If the turn that it was given had passed, as it has
   * after its tenant was held back, the tenant's next job waits as long as this one's cost says all the same.
   */
  start(queue: Queue, job: Ranked, payload: string): void {
    const { sort, tenant, turn } = job;
    if (queue.tenant_jobs === 0 || !this.applyTo(queue, sort, tenant)) return;
    this.leave(queue, job, true, this.effective(queue, job));
    const { served } = this.#row(queue, sort, '');
    const own = tenant !== null && turn > 0 && turn < served && this.#row(queue, sort, tenant);
    if (!own || own.jobs === 0) return;
    const { cost, tenantWeight } = shareOf(payload);
    own.served = served + cost * stepFrom(served, tenantWeight);
  }

  /** A job that leaves from the front uses its turn even if it doesn't run, or a newcomer would get all such turns. */
  leave(queue: Queue, { sort, tenant, turn }: Ranked, toRun: boolean, effective = turn): void {
    this.#lastTurns.clear();
    if (queue.tenant_jobs === 0) return;
    const level = this.#row(queue, sort, '');
    if (level.jobs === 0) return;
    if (toRun || turn <= (this.#firstTurn(queue, sort) ?? turn))
      level.served = Math.max(level.served, effective);
    const own = tenant !== null && this.#row(queue, sort, tenant);
    level.forgiven = toRun && own && own.jobs === 1 && turn > 0 ? own.last - turn : 0;
    if (own) this.#count(queue, level, own, -1);
  }

  /**
   * Follows a claim's last start. A tenant that has no job left owes nothing for its cost, so those steps pass for all,
   * up to the turn of the `next` job. Otherwise each in a stream of newcomers would count as cost 1 against those who wait.
   */
  passForgiven(
    queue: Queue,
    sort: number,
    next = (): number | undefined => this.#firstTurn(queue, sort),
  ): void {
    const level = queue.tenant_jobs > 0 && this.#row(queue, sort, '');
    if (!level || level.jobs === 0 || level.forgiven <= 0) return;
    this.reach(queue, sort, Math.min(level.served + level.forgiven, next() ?? Infinity));
    level.forgiven = 0;
  }

  /** A tenant's row, or with '' its level's. */
  rowOf(queue: Queue, sort: number, tenant: string): Readonly<Pick<Row, 'served' | 'jobs'>> {
    return this.#row(queue, sort, tenant);
  }

  /** Call this before the queue's rows are deleted. */
  forget(queue: Queue): void {
    this.flush();
    this.#lastTurns.clear();
    queue.tenant_jobs = 0;
  }

  flush(): void {
    const { db } = this.#transaction;
    for (const { key, saved, last, served, jobs } of this.#rows.values()) {
      if (last === saved.last && served === saved.served && jobs === saved.jobs) continue;
      if (jobs > 0) db.run('REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?)', ...key, last, served, jobs);
      else db.run('DELETE FROM turns WHERE queue = ? AND sort = ? AND tenant = ?', ...key);
    }
    this.#rows.clear();
  }

  /** A tenant on hold has no head, so its floor may move. */
  #isHeldAgain(queue: Queue, tenant: string | null, before: Standing): boolean {
    if (tenant === null || before.turn > HELD_AGAIN || !isLined(queue)) return false;
    return this.#transaction.part(Tenants).of(queue, tenant).record.heldUntilMs > this.#transaction.nowMs;
  }

  #count(queue: Queue, level: Row, own: Row, change: number): void {
    queue.tenant_jobs += change;
    level.jobs += change;
    own.jobs += change;
    if (own.jobs <= 0) Object.assign(own, { last: 0, served: 0 });
  }

  #joinWithoutTenants(queue: Queue, { sort, cost, place, before }: Joining): number {
    const among = place !== 'back' && before ? this.#turnByArrival(queue, sort, before.arrival) : undefined;
    if (among !== undefined) return among;
    const turn = this.#lastTurn(queue, sort) + TURN;
    this.#lastTurns.set(`${sort} ${queue.name}`, turn + (cost - 1) * TURN);
    return turn;
  }

  /** The turn of the first job that arrived later, found by halving. Without tenants, turns rise with arrival. */
  #turnByArrival(queue: Queue, sort: number, arrival: number): number | undefined {
    const { db } = this.#transaction;
    const lastUpTo = (turn: number): Standing | undefined =>
      db.get(
        `SELECT turn, arrival ${LEVEL} AND turn <= ? ORDER BY turn DESC, arrival DESC LIMIT 1`,
        queue.name,
        sort,
        turn,
      );
    const firstAbove = (turn: number): number =>
      db.get<Standing>(`SELECT turn ${LEVEL} AND turn > ? ORDER BY turn LIMIT 1`, queue.name, sort, turn)
        ?.turn ?? Infinity;

    const last = lastUpTo(Infinity);
    if (!last || last.arrival < arrival) return undefined;
    let high = last.turn;
    for (let low = firstAbove(-1); low < high; ) {
      const middle = (low + high) / 2;
      const probe = lastUpTo(middle < high ? middle : low);
      if (probe && probe.arrival > arrival) high = probe.turn;
      else low = firstAbove(probe?.turn ?? middle);
    }
    return high;
  }

  #firstTurn(queue: Queue, sort: number): number | undefined {
    return this.#transaction.db.get<Standing>(`SELECT turn ${LEVEL} ORDER BY turn LIMIT 1`, queue.name, sort)
      ?.turn;
  }

  /** The last turn that a level with no tenants uses, which is past its last job's if that has a cost. */
  #lastTurn(queue: Queue, sort: number): number {
    const known = this.#lastTurns.get(`${sort} ${queue.name}`);
    if (known !== undefined) return known;
    const columns = queue.controls.hasCosts
      ? 'turn, (SELECT payload FROM jobs WHERE key = job) AS payload'
      : 'turn';
    const sql = `SELECT ${columns} ${LEVEL} ORDER BY turn DESC, arrival DESC LIMIT 1`;
    const last = this.#transaction.db.get<{ turn: number; payload?: string }>(sql, queue.name, sort);
    return last?.payload ? last.turn + (shareOf(last.payload).cost - 1) * TURN : (last?.turn ?? 0);
  }

  #row(queue: Queue, sort: number, tenant: string): Row {
    const name = `${sort}\n${queue.name}\n${tenant}`;
    let row = this.#rows.get(name);
    if (!row) {
      const key = [queue.name, sort, tenant] as const;
      const sql = 'SELECT last, served, jobs FROM turns WHERE queue = ? AND sort = ? AND tenant = ?';
      const saved = this.#transaction.db.get<Figures>(sql, ...key) ?? NO_FIGURES;
      row = { key, saved, last: saved.last, served: saved.served, jobs: saved.jobs, forgiven: 0 };
      this.#rows.set(name, row);
    }
    return row;
  }
}
