// The seam between fairturn and the places where jobs are kept. A store moves jobs atomically and keeps
// them in order; what should happen to a job is decided above it.
import type { NewJob } from '../job/new-job.ts';
import { isJunk, readJob } from '../job/payload.ts';
import type { Transaction } from '../job/transaction.ts';
import type { Clock, ServerClock } from '../support/clock.ts';
import { FairturnError } from '../support/errors.ts';
import type { Queues, Records, Roster, TenantCalls } from './inspection.ts';
import type { Journals } from './journals.ts';
import type { Hints, Session, WorkerIdentity, Workload } from './session.ts';

/** The job that has a unique key. */
export interface Holder {
  readonly id: string;
  readonly priority: number;
  readonly bytes: number;
}

/** `undefined` means stored. */
export type AddResult =
  | undefined
  | { readonly kind: 'duplicate'; readonly holder: Holder }
  /** The cell that the job names in `unless` has this value. */
  | { readonly kind: 'taken'; readonly value: string }
  /** The queue doesn't offer what the job `needs`. */
  | { readonly kind: 'refused' }
  /** An application's open transaction has its unique key. It may be sent again until then, by `performance.now()`. */
  | { readonly kind: 'locked'; readonly giveUpAtMs: number }
  /** For a store that can fail one job of a batch. */
  | { readonly kind: 'failed'; readonly error: FairturnError };

export function duplicateOf(payload: string | Buffer): AddResult {
  const job = readJob(payload);
  const priority = isJunk(job) ? 0 : job.priority;
  return { kind: 'duplicate', holder: { id: job.id, priority, bytes: payload.length } };
}

/** The id that a duplicate is to get. */
export function holderIn(result: AddResult): string | undefined {
  if (result?.kind === 'duplicate') return result.holder.id;
  return result?.kind === 'taken' ? result.value : undefined;
}

export function failed(error: unknown): AddResult {
  if (error instanceof FairturnError) return { kind: 'failed', error };
  throw error;
}

/** For a store whose `addSome` may get through only the first few of its jobs, though at least one. */
export async function addInSteps(
  jobs: readonly NewJob[],
  addSome: (jobs: readonly NewJob[]) => Promise<AddResult[]>,
): Promise<AddResult[]> {
  const results = await addSome(jobs);
  // Each further call sends about as many as the last got through, or the bytes sent would grow as a square.
  for (let taken = results.length; results.length < jobs.length; ) {
    const more = await addSome(jobs.slice(results.length, results.length + 2 * taken)).catch(
      (error: unknown) => jobs.slice(results.length).map(() => failed(error)),
    );
    results.push(...more);
    taken = more.length;
  }
  return results;
}

interface DeadSetLimit {
  readonly most: number;
  /** The user set it. A default must not destroy what another program keeps in the same set. */
  readonly isChosen: boolean;
}

/** Plain data, so that the lease thread can open the same store. */
export interface StoreOptions {
  /** How long a call may take, with its retries. */
  readonly timeoutMs: number;
  readonly deadSet: { readonly jobs: DeadSetLimit; readonly ageMs: DeadSetLimit };
  readonly prefix?: string;
  readonly redis?: object;
  readonly sqs?: object;
  readonly schema?: string;
  /** The application's pool. A thread is given the `postgresConfig` of its connections instead. */
  readonly postgres?: object;
  readonly postgresConfig?: object;
}

export interface Transactions {
  /**
   * Adds jobs as part of an application's transaction, whose errors pass through. For each duplicate it gives its holder's
   * id. It gives nothing, and adds none, unless their queues offer what the `demanding` jobs need.
   */
  add(
    transaction: Transaction,
    jobs: readonly NewJob[],
    demanding: readonly NewJob[],
  ): Promise<readonly (string | undefined)[] | undefined>;
}

export const NO_TRANSACTIONS =
  "Its jobs are not in the application's database. Enqueue after the commit, or keep them in Postgres.";

export interface StoreContext {
  readonly clock: Clock;
  readonly warn: (message: string) => void;
}

/** The optional members of a store. */
type Part = 'journals' | 'records' | 'roster' | 'tenants' | 'transactions';
export type Capability = Part | 'dynamicQueues' | 'holds' | 'pausing' | 'progress' | 'schedules';

export interface Store {
  /** As people call it: "SQLite". */
  readonly kind: string;
  /** Resolved, and with no password. */
  readonly url: string;
  /** Whether calls go to a server, which may be down. */
  readonly remote: boolean;
  /** Whether of two calls in flight the later may be carried out first, as on two connections. */
  readonly mayReorder?: true;
  readonly clock?: ServerClock;
  /** Throws for a job that this kind of store can never take, before any job of its call is stored. */
  readonly check?: (jobs: readonly NewJob[]) => void;
  /**
   * Stores each job at most once, however often the call is sent. One result for each job, in order. If they are `oneList`,
   * those in a sequence behind one that is locked count as locked too.
   */
  add(jobs: readonly NewJob[], oneList?: boolean): Promise<readonly AddResult[]>;
  /** Does no I/O: the session connects when it is first used. */
  openSession(worker: WorkerIdentity, hints: Hints, workload: Workload): Session;
  /** Whether an entry may name no job, so that a queue's `defaultJob` means something. */
  readonly hasUnnamedJobs?: boolean;
  readonly queues: Queues;
  readonly records?: Records;
  readonly journals?: Journals;
  readonly tenants?: TenantCalls;
  readonly roster?: Roster;
  readonly transactions?: Transactions;
  /** Each capability that it doesn't have, with the reason and what to do instead. */
  readonly lacks: Partial<Record<Capability, string>>;
  /** Whether other programs write jobs here too, so that finding one by its id can take a scan. */
  readonly isShared: boolean;
  /** How another thread can keep a worker's lease while the worker's own thread is blocked. */
  readonly leaseRenewer?: {
    readonly url: string;
    readonly options: StoreOptions;
    renew(workerId: string, leaseMs: number): Promise<void>;
  };
  close(): Promise<void>;
}

export function unsupported(store: Pick<Store, 'kind'>, what: string, reason = ''): FairturnError {
  return new FairturnError('UNSUPPORTED', `${store.kind} does not support ${what}. ${reason}`.trim());
}

export function supports(store: Store, capability: Capability): boolean {
  return store.lacks[capability] === undefined;
}

/** Refuses `what` by name, unless the store has the capability. */
export function insistOn(store: Store, capability: Capability, what: string): void {
  if (!supports(store, capability)) throw unsupported(store, what, store.lacks[capability]);
}

/** That part of the store, or an error that refuses `what` by name. */
export function need<Name extends Part>(store: Store, part: Name, what: string): NonNullable<Store[Name]> {
  insistOn(store, part, what);
  return store[part] as NonNullable<Store[Name]>;
}
