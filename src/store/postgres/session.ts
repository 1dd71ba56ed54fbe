import { randomBytes } from 'node:crypto';
import type { Plan } from '../../scheduling/walk.ts';
import { collected } from '../../support/batches.ts';
import {
  ACTIVITY,
  type Beat,
  type BeatReply,
  type Exchange,
  type Hints,
  type Lease,
  type LeaseName,
  type RemoteCommand,
  type Revocation,
  type Session,
  type Settlement,
  type Upkeep,
  type WorkerIdentity,
} from '../session.ts';
import { workerRecordOf } from '../worker-record.ts';
import { type ExchangeReply, encodeSettlements, exchangeOf } from './exchange.ts';
import type { Listener } from './listener.ts';
import { queueStates } from './queues.ts';
import { Server, type ServerOptions } from './server.ts';
import type { Target } from './target.ts';
import { postgresUpkeep, readLeases } from './upkeep.ts';

interface SentBeat {
  readonly nowMs: number;
  readonly command: RemoteCommand | null;
  readonly revoked: readonly (Revocation | null)[];
}

/** By the columns of `activity`. */
function encodeActivity({ activity }: Beat): object[] {
  return [...activity].map(([queue, { fromMs, toMs, waitedMs, ...counts }]) => ({
    ...counts,
    queue,
    bucket: Math.floor(toMs / ACTIVITY.bucketMs),
    from_ms: fromMs,
    to_ms: toMs,
    waited_ms: waitedMs,
  }));
}

/** Each worker has its own connections, so that it can drop them when it stops. */
export class PostgresSession implements Session {
  readonly upkeep: Upkeep;
  readonly #worker: WorkerIdentity;
  readonly #server: Server;
  readonly #listen: () => () => void;
  readonly #nonce = randomBytes(6).toString('base64url');
  #stopListening: (() => void) | undefined;
  #isClosed = false;
  #claims = 0;

  constructor(
    target: Target,
    options: Omit<ServerOptions, 'patient'>,
    listener: Listener,
    worker: WorkerIdentity,
    hints: Hints,
  ) {
    this.#worker = worker;
    this.#server = new Server(target, {
      ...options,
      patient: false,
      reconnected: () => hints.reconnected?.(),
    });
    this.upkeep = postgresUpkeep(this.#server, worker);
    const queues = new Set(worker.queues.map(({ name }) => name));
    this.#listen = () =>
      listener.listen((kind, about) => {
        if (kind === 'work' && (about === undefined || queues.has(about))) hints.work();
        if (kind === 'due') hints.due(Number(about ?? 0));
      });
  }

  async exchange(settlements: readonly Settlement[], plan: Plan | undefined): Promise<Exchange> {
    const claim = ++this.#claims;
    const token = `${this.#nonce}${claim}`;
    const { id: worker, leaseMs } = this.#worker;
    const reply = await this.#server.write<ExchangeReply>('exchange', {
      ...encodeSettlements(settlements, this.#server.options),
      ...(plan && {
        plan: { ...plan, limits: Object.fromEntries(plan.limits) },
        worker,
        leaseMs,
        claim,
        token,
      }),
    });
    return exchangeOf(reply, settlements, token);
  }

  async unknownLeases(isKnown: (lease: LeaseName) => boolean): Promise<Lease[]> {
    const { id: worker, leaseMs } = this.#worker;
    const held = await this.#server.write<LeaseName[]>('fence', { worker, leaseMs, claim: this.#claims });
    const unknown = held.filter((lease) => !isKnown(lease));
    return collected(readLeases(this.#server, unknown, false));
  }

  async beat(beat: Beat): Promise<BeatReply> {
    const { id: worker, leaseMs } = this.#worker;
    const heard = this.#server.options.clock.timing();
    const { nowMs, command, revoked } = await this.#server.write<SentBeat>('beat', {
      worker,
      leaseMs,
      info: workerRecordOf(this.#worker, beat),
      leases: beat.slots.map(({ lease: { key, token } }) => ({ key, token })),
      activity: encodeActivity(beat),
      buckets: ACTIVITY.buckets,
      tallies: beat.tallies,
    });
    heard(nowMs);
    // Only now is the schema sure to be there.
    if (!this.#isClosed) this.#stopListening ??= this.#listen();
    return {
      revoked: new Map(revoked.flatMap((why, index) => (why ? [[index, why]] : []))),
      command: command ?? undefined,
    };
  }

  async remaining(): Promise<number> {
    const names = this.#worker.queues.map(({ name }) => name);
    return (await queueStates(this.#server, names)).reduce(
      (sum, { waiting, running }) => sum + waiting + running,
      0,
    );
  }

  readonly note: Session['note'] = async ({ key, token }, note) => {
    await this.#server.write('note', { key, token, ...note });
  };

  async leave(holdsNothing: boolean): Promise<void> {
    await this.#server.write('leave', { worker: this.#worker.id, claim: this.#claims, holdsNothing });
  }

  close(): void {
    this.#isClosed = true;
    this.#stopListening?.();
    this.#server.close();
  }
}
