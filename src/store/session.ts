// A worker's side of the seam. Every call is tried once: the worker owns the retries.
import type { JobSpec } from '../job/definition.ts';
import type { Destination } from '../job/destination.ts';
import type { Activity, RunTime } from '../scheduling/pace.ts';
import type { ServedQueue } from '../scheduling/planner.ts';
import type { Plan, Supply } from '../scheduling/walk.ts';
import type { Committer, Due, Entry } from './commit.ts';
import type { Tally } from './history.ts';

export interface WorkerIdentity {
  /** `host:pid:nonce`, as in Sidekiq. */
  readonly id: string;
  readonly hostname: string;
  readonly pid: number;
  readonly tag: string;
  readonly startedAtMs: number;
  readonly concurrency: number;
  readonly strategy: string;
  readonly queues: readonly ServedQueue[];
  readonly leaseMs: number;
}

/** What a worker is there to do, for a store that must refuse or prepare for some of it. */
export interface Workload {
  readonly jobs: ReadonlyMap<string, JobSpec>;
  /** By queue, the name of the job that runs an entry which names none. */
  readonly defaultJobs: ReadonlyMap<string, string>;
  readonly untilEmpty: boolean;
  /** For the jobs that set none. */
  readonly retry: number | boolean | undefined;
  readonly keepMs?: number;
  readonly keepLogs?: boolean;
}

/** Hints may be lost or spurious. A slow poll stands behind both. */
export interface Hints {
  /** A queue that gave nothing may have work now. */
  work(): void;
  /** A job was scheduled for this time. */
  due(atMs: number): void;
  /** The store is back, perhaps in an older state, in which this worker holds jobs that it has since settled. */
  reconnected?(): void;
}

/** The right to run and settle one job. */
export interface Lease {
  /** Names the job in the store, even when its payload can't be read. */
  readonly key: string;
  /** Differs each time that the job is claimed, so that a late result can be told from a current one. */
  readonly token: string;
  readonly queue: string;
  readonly payload: string | Buffer;
  /** If the claim saw this, the store needn't read the job when it ends to learn whose cap that frees. */
  readonly hasNoTenant?: boolean;
  /** These two are for a lease that is read back from the store. `progress` is JSON text. */
  readonly startedAtMs?: number;
  readonly progress?: string;
}

export type LeaseName = Pick<Lease, 'key' | 'token'>;

/** Keeps a queue, or one `tenant` of it, from starting any job until then. */
export interface Hold {
  readonly tenant?: string;
  readonly untilMs: number;
}

export interface Settlement {
  readonly lease: Lease;
  readonly destination: Destination;
  /** Without this, a job that someone has cancelled is not settled, and stays leased. */
  readonly cancelled?: boolean;
  /** Its handler was never called, so it gives back what its claim took from each rate and budget. */
  readonly unstarted?: boolean;
  readonly hold?: Hold;
}

/** Why a lease is no longer good for an ordinary settlement. */
export type Revocation = 'lost' | 'cancelled';

/**
 * `plain` is for the hold of a tenant, which only a dynamic queue can keep. `later` is for a settlement with effects, which
 * may move other jobs, in a call that has moved enough.
 */
export type Refusal = Revocation | 'plain' | 'later';

export interface Offer {
  readonly leases: readonly Lease[];
  readonly end: Supply['end'];
  /** When to ask again, as when a limit will next have room. */
  readonly retryInMs?: number;
}

export interface Exchange {
  /** By index, the settlements that changed nothing. */
  readonly refused: ReadonlyMap<number, Refusal>;
  /** What the plan's walk took from each queue. A queue that is absent was empty, or was not reached. */
  readonly offers: ReadonlyMap<string, Offer>;
}

export interface SlotReport {
  readonly lease: Lease;
  readonly id: string;
  readonly name: string;
  readonly startedAtMs: number;
  /** The attempt is over and its lease is given up, but the handler hasn't returned. */
  readonly overdue: boolean;
}

export interface Beat {
  readonly nowMs: number;
  readonly quiet: boolean;
  readonly stopping?: true | undefined;
  readonly slots: readonly SlotReport[];
  /** By queue, since the last beat. */
  readonly activity: ReadonlyMap<string, Activity>;
  readonly runTimes: readonly RunTime[];
  /** Since the last beat. No two are for the same series of the same bucket. */
  readonly tallies: readonly Tally[];
}

export type RemoteCommand = 'quiet' | 'stop';

export interface BeatReply {
  /** By index in `slots`. */
  readonly revoked: ReadonlyMap<number, Revocation>;
  readonly command?: RemoteCommand;
}

export interface LapsedLease extends Lease {
  readonly ranAlone: boolean;
  /** It has either flag, so it is not to come back. */
  readonly cancelled: boolean;
}

/** The job that is first at a barrier. */
export interface First {
  readonly barrier: string;
  readonly id: string;
}

/** Chores that every worker shares. Each call does a bounded amount. */
export interface Upkeep extends Committer {
  /** Scheduled and retrying jobs that are due, earliest first, and when the one after them is. */
  due(nowMs: number): Promise<Due<Entry>>;
  /** Whether each job is still to run, or running. */
  areLive(ids: readonly string[]): Promise<readonly boolean[]>;
  /** The first job at each of the next few barriers after this one, by name. None at the end. */
  firsts(after: string): Promise<readonly First[]>;
  /** Some of the workers that have stopped renewing. It names none while the store would not take their renewals. */
  lapsed(): Promise<readonly string[]>;
  /** The leases of those workers, for as long as they stay lapsed: latest first, a page at a time. Forgets a worker with none. */
  abandoned(workerIds: readonly string[]): AsyncIterable<readonly LapsedLease[]>;
  /** Makes this worker the one that does a chore for `forMs`, or with 0 gives that up. False if another is. */
  lead(chore: string, forMs: number): Promise<boolean>;
  /** A step of the store's own housekeeping, such as finishing a re-ranking that was cut off. True if more is due now. */
  sweep(): Promise<boolean>;
}

export interface Session {
  /** Settles what finished, then walks the plan and leases what it takes, all in one atomic step. */
  exchange(settlements: readonly Settlement[], plan: Plan | undefined): Promise<Exchange>;
  /** The leases that the store has given this worker and it doesn't know of, latest first. Voids any claim in transit. */
  unknownLeases(isKnown: (lease: LeaseName) => boolean): Promise<readonly Lease[]>;
  /** Renews the leases and shows the worker to others. */
  beat(beat: Beat): Promise<BeatReply>;
  /** How many jobs wait or run in the worker's queues. */
  remaining(): Promise<number>;
  /** Attaches a fact to a running job. `progress` is JSON text. */
  readonly note?: (
    lease: Lease,
    note: { readonly progress?: string; readonly alone?: true },
  ) => Promise<void>;
  readonly upkeep?: Upkeep;
  /** For a store that fetches ahead: stops doing so, and resolves once all of it is given back. Never rejects. */
  readonly windDown?: () => Promise<void>;
  /** Signs off. If the worker may still hold leases, they lapse now. */
  leave(holdsNothing: boolean): Promise<void>;
  /** Drops every socket and timer at once. Calls in flight reject. */
  close(): void;
}

/** Stores keep a queue's activity in this many buckets of this length: five minutes. */
export const ACTIVITY = { bucketMs: 5000, buckets: 60 } as const;
