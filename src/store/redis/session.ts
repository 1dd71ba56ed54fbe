import { randomBytes } from 'node:crypto';
import type { Plan } from '../../scheduling/walk.ts';
import { collected } from '../../support/batches.ts';
import { StoreError } from '../../support/errors.ts';
import { CALL_LIMITS } from '../limits.ts';
import type {
  Beat,
  BeatReply,
  Exchange,
  Hints,
  Lease,
  LeaseName,
  Offer,
  Session,
  Settlement,
  Upkeep,
  WorkerIdentity,
} from '../session.ts';
import { beatRequest, commandOf } from './heartbeat.ts';
import { heldBy, readLeases } from './held.ts';
import { queueStates } from './queues.ts';
import { type Bytes, decodeRecord, type Offered, type Revoked, type Shown } from './replies.ts';
import { Payloads } from './request.ts';
import { Server, type ServerOptions } from './server.ts';
import { encodeSettlements } from './settlements.ts';
import type { Target } from './target.ts';
import { redisUpkeep } from './upkeep.ts';
import { Waker } from './waker.ts';
import { WorkList } from './work-list.ts';

function revocations<Why>(revoked: readonly Revoked<Why>[] = []): Map<number, Why> {
  return new Map(revoked.map(({ index, why }) => [index, why]));
}

/** Each worker has its own connection, so that it can drop it when it stops. */
export class RedisSession implements Session {
  readonly upkeep: Upkeep;
  readonly #worker: WorkerIdentity;
  readonly #server: Server;
  readonly #waker: Waker;
  readonly #work = new WorkList();
  /** Long enough to take a lease past 64 bytes. Redis keeps a hash of shorter values as a list, and searches all of it. */
  readonly #nonce = randomBytes(18).toString('base64url');
  /** For each inbox that a claim is waiting on, how many entries are still to be ranked. */
  readonly #owed = new Map<string, number>();
  #calls = 0;

  constructor(target: Target, options: Omit<ServerOptions, 'patient'>, worker: WorkerIdentity, hints: Hints) {
    let sockets = 0;
    const greeted = (info: ReadonlyMap<string, string>): void => {
      this.#waker.reset();
      if (++sockets > 1) hints.reconnected?.();
      const policy = info.get('maxmemory_policy') ?? 'noeviction';
      if (policy === 'noeviction') return;
      options.warnOnce(
        `${target.url} has maxmemory-policy ${policy}, so it may delete jobs when full. Set it to noeviction.`,
      );
    };
    this.#worker = worker;
    this.#server = new Server(target, { ...options, patient: false, greeted });
    this.#waker = new Waker(
      target,
      this.#server,
      worker.queues.map(({ name }) => name),
      hints,
    );
    this.upkeep = redisUpkeep(this.#server, worker.id);
  }

  async exchange(settlements: readonly Settlement[], plan: Plan | undefined): Promise<Exchange> {
    const call = ++this.#calls;
    const token = `${this.#nonce}${call}`;
    const payloads = new Payloads();
    const request = encodeSettlements(settlements, payloads, this.#server.options.deadSet);
    if (plan) Object.assign(request, this.#encodeClaim(plan, call, token));
    const {
      refused,
      offers: offered = [],
      isDry,
      bytes,
    } = await this.#server.run('exchange', request, payloads);

    if (plan) this.#owed.clear();
    const offers = new Map(offered.map((offer) => [offer.queue, this.#decodeOffer(offer, token, bytes)]));
    if (plan && isDry) {
      this.#waker.watch(
        new Set(
          plan.tiers.flatMap((tier) => tier.queues).filter((queue) => offers.get(queue)?.end !== 'held'),
        ),
      );
    }
    return { refused: revocations(refused), offers };
  }

  async unknownLeases(isKnown: (lease: LeaseName) => boolean): Promise<Lease[]> {
    const { id: worker, leaseMs } = this.#worker;
    await this.#server.run('fence', { worker, leaseMs, call: this.#calls });
    const unknown = (await heldBy(this.#server, [worker])).filter((lease) => !isKnown(lease));
    return collected(readLeases(this.#server, unknown, false));
  }

  async beat(beat: Beat): Promise<BeatReply> {
    const [first, ...rest] = this.#work.requestsFor(beat.slots);
    const heard = this.#server.options.clock.timing();
    const replies: Shown[] = [];
    try {
      const reply = await this.#server.run('beat', { ...beatRequest(this.#worker, beat), ...first });
      heard(reply.nowMs);
      this.#waker.start();
      replies.push(reply);
      for (const work of rest)
        replies.push(await this.#server.run('work', { worker: this.#worker.id, ...work }));
      const revoked = replies.flatMap(({ revoked = [] }, call) =>
        revoked.map(({ index, why }) => ({ index: call * CALL_LIMITS.jobs + index, why })),
      );
      return { revoked: revocations(revoked), command: commandOf(reply.signal) };
    } catch (error) {
      // The first call carries the tallies, which must not be sent again.
      if (replies.length === 0 || !(error instanceof StoreError)) throw error;
      throw new StoreError(error.code, error.message, { maybeApplied: true });
    } finally {
      if (replies[rest.length]?.shown !== beat.slots.length) this.#work.startAfresh();
    }
  }

  async remaining(): Promise<number> {
    const states = await queueStates(
      this.#server,
      this.#worker.queues.map(({ name }) => name),
    );
    return states.reduce((sum, { waiting, running }) => sum + waiting + running, 0);
  }

  readonly note: Session['note'] = async ({ key, token }, { progress }) => {
    const payloads = new Payloads();
    const fact = progress === undefined ? { flag: 'a' } : { flag: 'p', progress: payloads.add(progress) };
    await this.#server.run('note', { key, token, ...fact }, payloads);
  };

  async leave(holdsNothing: boolean): Promise<void> {
    const { id: worker } = this.#worker;
    await this.#server.run('leave', { worker });
    // A Redis that went back to an older state may hold jobs for the worker that it doesn't know of.
    if (holdsNothing && (await heldBy(this.#server, [worker])).length === 0)
      await this.#server.run('forget', { workers: { [worker]: 0 } });
  }

  close(): void {
    this.#waker.close();
    this.#server.close();
  }

  #encodeClaim({ slots, shared, limits, tiers }: Plan, call: number, token: string): object {
    return {
      plan: { slots, shared, tiers, limits: limits.size > 0 ? Object.fromEntries(limits) : undefined },
      mostBytes: CALL_LIMITS.bytes,
      owed: this.#owed.size > 0 ? Object.fromEntries(this.#owed) : undefined,
      worker: this.#worker.id,
      leaseMs: this.#worker.leaseMs,
      call,
      token,
    };
  }

  #decodeOffer(
    { queue, ending, retryInMs, owed, keys = [], firstRecord = 0 }: Offered,
    token: string,
    bytes: Bytes,
  ): Offer {
    if (owed !== undefined) this.#owed.set(queue, owed);
    const leases = keys.map((key, index) => {
      const { payload, hasNoTenant } = decodeRecord(bytes(firstRecord + index));
      return { key, token, queue, payload, hasNoTenant };
    });
    return { leases, end: ending, retryInMs: retryInMs && Math.ceil(retryInMs) };
  }
}
