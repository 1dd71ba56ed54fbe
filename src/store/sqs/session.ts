// SQS has no atomic step that settles and claims. Each queue's consumer keeps a few messages in hand, and
// an exchange walks the plan over those.
import type { JobSpec } from '../../job/definition.ts';
import { type Plan, type Supply, takenBy, walk } from '../../scheduling/walk.ts';
import { StoreError } from '../../support/errors.ts';
import { type Deferred, deferred, within } from '../../support/waiting.ts';
import type {
  Beat,
  BeatReply,
  Exchange,
  Hints,
  Lease,
  LeaseName,
  Offer,
  Revocation,
  Session,
  Settlement,
  WorkerIdentity,
  Workload,
} from '../session.ts';
import type { StoreContext } from '../store.ts';
import type { Api } from './api.ts';
import { Consumer } from './consumer.ts';
import { Directory } from './directory.ts';
import { allToTheEnd } from './failures.ts';
import { LIMITS } from './limits.ts';
import { BRIEF_WAIT_SECONDS } from './poller.ts';
import { factsOf } from './queues.ts';
import type { Receipt } from './receipts.ts';
import { tooFewReceives, tooShortRetention } from './redrive.ts';
import { checkKeeping } from './refusals.ts';
import { addressOf } from './target.ts';

interface SessionHost extends StoreContext {
  readonly api: Api;
  readonly worker: WorkerIdentity;
  readonly workload: Workload;
  readonly hints: Hints;
}

/** A poll that is still open at the very end may catch a job that was just handed back. It gets this long to say so. */
const LAST_POLL_MS = 200;
/** While the queues are not empty, SQS is asked for their sizes no more often than this. */
const RECOUNT_MS = 1000;

function belongsTo(queue: string, job: JobSpec): boolean {
  return job.queue === queue || job.queue === addressOf(queue).name;
}

/** As in Shoryuken, a queue that only one job calls its own needs no `defaultJob`. */
function defaultJobOf(queue: string, { jobs, defaultJobs }: Workload): string | undefined {
  const own = [...jobs.values()].filter((job) => belongsTo(queue, job));
  return defaultJobs.get(queue) ?? (own.length === 1 ? own[0]?.name : undefined);
}

function jobsExpectedOn(queue: string, { jobs, defaultJobs }: Workload): JobSpec[] {
  return [...jobs.values()].filter(
    (job) => job.queue === undefined || belongsTo(queue, job) || job.name === defaultJobs.get(queue),
  );
}

function lostAmong(
  leases: readonly { readonly lease: Lease }[],
  lost: readonly Receipt[],
): Map<number, Revocation> {
  return new Map(
    leases.flatMap(({ lease }, index) => (lost.includes(lease as Receipt) ? [[index, 'lost']] : [])),
  );
}

export class SqsSession implements Session {
  readonly #host: SessionHost;
  readonly #directory: Directory;
  readonly #consumers = new Map<string, Consumer>();
  readonly #waitingWalks = new Set<Deferred<void>>();
  #connecting: Promise<void> | undefined;
  #isWindingDown = false;
  #hasHandedBack = false;
  #lastCount = { waiting: 0, atMs: 0 };

  constructor(host: SessionHost) {
    this.#host = host;
    this.#directory = new Directory(host.api);
    for (const job of host.workload.jobs.values()) checkKeeping(job);
    checkKeeping({ ...host.workload, name: 'work' });
    for (const { name } of host.worker.queues) this.#directory.addressOf(name);
  }

  async exchange(settlements: readonly Settlement[], plan: Plan | undefined): Promise<Exchange> {
    this.#hasHandedBack ||=
      this.#isWindingDown && settlements.some(({ destination }) => destination.to === 'queue');
    const outcomes = settlements.map(({ lease, destination }) => ({
      receipt: lease as Receipt,
      destination,
    }));
    const lost = await this.#onEach((consumer, queue) => {
      const own = outcomes.filter(({ receipt }) => receipt.queue === queue);
      return own.length > 0 ? consumer.settle(own) : [];
    });
    const refused = lostAmong(settlements, lost);
    if (!plan || this.#isWindingDown) return { refused, offers: new Map() };

    const { offers, awaited } = this.#walk(plan);
    // The worker comes straight back after a walk that was cut short, so one that gave it nothing to do waits here.
    if (awaited && settlements.length === 0) {
      const interruption = deferred();
      this.#waitingWalks.add(interruption);
      await awaited.poller.heard(interruption.promise);
      this.#waitingWalks.delete(interruption);
    }
    return { refused, offers };
  }

  async unknownLeases(isKnown: (lease: LeaseName) => boolean): Promise<readonly Lease[]> {
    const started = [...this.#consumers.values()].flatMap(({ holdings }) => [...holdings.started]);
    return started.filter((lease) => !isKnown(lease)).reverse();
  }

  async beat({ quiet, slots }: Beat): Promise<BeatReply> {
    if (quiet) this.#stopFetching();
    else await this.#connect();
    const running = slots.filter(({ overdue }) => !overdue).map(({ lease }) => lease as Receipt);
    const lost = await this.#onEach((consumer, queue) =>
      consumer.renew(running.filter((receipt) => receipt.queue === queue)),
    );
    for (const receipt of lost) this.#consumers.get(receipt.queue)?.holdings.started.delete(receipt);
    // Polls and deletes go on in the background, so the heartbeat speaks for them.
    const failure = [...this.#consumers.values()].find((consumer) => consumer.failure)?.failure;
    if (failure && !quiet && lost.length === 0) throw failure;
    return { revoked: lostAmong(slots, lost) };
  }

  /** Others' running jobs are left out: SQS counts them together with those that wait for a retry. */
  async remaining(): Promise<number> {
    const sum = (counts: readonly number[]): number => counts.reduce((total, count) => total + count, 0);
    const consumers = [...this.#consumers.values()];
    const inHand = (): number => sum(consumers.map(({ holdings }) => holdings.size));
    if (inHand() > 0 || consumers.some(({ poller }) => poller.isOpen && !poller.foundEmpty))
      return inHand() || 1;
    if (this.#lastCount.waiting === 0 || performance.now() - this.#lastCount.atMs > RECOUNT_MS) {
      const waiting = sum(await Promise.all(consumers.map((consumer) => consumer.countWaiting())));
      this.#lastCount = { waiting, atMs: performance.now() };
    }
    return this.#lastCount.waiting + inHand();
  }

  /** A poll is left to finish, since SQS may give a message to one that was dropped, and hide it for a whole lease. */
  async windDown(): Promise<void> {
    this.#stopFetching();
    await Promise.all([this.#flush(), this.#pollsDone()]);
    await this.#flush();
  }

  async leave(): Promise<void> {
    await Promise.all([this.#flush(), this.#hasHandedBack && within(LAST_POLL_MS, this.#pollsDone())]);
    await this.#flush();
  }

  close(): void {
    this.#host.api.close(
      new StoreError('STORE_UNAVAILABLE', 'The worker stopped before SQS answered.', { maybeApplied: true }),
    );
    for (const consumer of this.#consumers.values()) consumer.close();
  }

  #connect(): Promise<void> {
    this.#connecting ??= this.#openConsumers().catch((error: unknown) => {
      this.#connecting = undefined;
      throw error;
    });
    return this.#connecting;
  }

  async #openConsumers(): Promise<void> {
    const { api, worker, workload, hints, clock, warn } = this.#host;
    const directory = this.#directory;
    const queues = await Promise.all(worker.queues.map(({ name }) => factsOf(api, directory, name)));
    const warnings = [
      ...queues.map((queue) => tooFewReceives(queue, jobsExpectedOn(queue.name, workload), workload.retry)),
      ...(await Promise.all(queues.map((queue) => tooShortRetention(api, directory, queue)))),
    ];
    for (const warning of warnings) if (warning) warn(warning);
    for (const queue of queues) {
      const consumer = new Consumer({
        api,
        directory,
        queue,
        clock,
        warn,
        defaultJob: defaultJobOf(queue.name, workload),
        leaseSeconds: Math.min(Math.ceil(worker.leaseMs / 1000), LIMITS.visibilitySeconds),
        longestWaitSeconds: workload.untilEmpty ? BRIEF_WAIT_SECONDS : LIMITS.waitSeconds,
        wake: () => hints.work(),
      });
      this.#consumers.set(queue.name, consumer);
    }
  }

  /** `awaited` is the queue that stopped a walk which took nothing. */
  #walk(plan: Plan): { offers: Map<string, Offer>; awaited: Consumer | undefined } {
    const supplies = new Map<string, Supply>();
    const consumerOf = (queue: string): Consumer => this.#consumers.get(queue) as Consumer;
    let latest: Consumer | undefined;
    const walked = walk(plan, (queue) => {
      latest = consumerOf(queue);
      const supply = latest.supply();
      supplies.set(queue, supply);
      return supply;
    });

    const taken = takenBy(walked);
    const offers = new Map<string, Offer>();
    for (const [queue, supply] of supplies) {
      const leases = consumerOf(queue).holdings.start(taken.get(queue) ?? 0);
      const { reserved = 0, most = plan.slots } = plan.limits.get(queue) ?? {};
      const room = Math.min(plan.slots, plan.shared + reserved, most);
      consumerOf(queue).refill(room - leases.length, supply);
      offers.set(queue, { leases, end: supply.end });
    }
    return { offers, awaited: walked.end === 'unready' && taken.size === 0 ? latest : undefined };
  }

  async #onEach<T>(step: (consumer: Consumer, queue: string) => Promise<T[]> | T[]): Promise<T[]> {
    const steps = [...this.#consumers].map(async ([queue, consumer]) => step(consumer, queue));
    return (await allToTheEnd(steps)).flat();
  }

  #stopFetching(): void {
    this.#isWindingDown = true;
    for (const consumer of this.#consumers.values()) consumer.windDown();
    for (const { resolve } of this.#waitingWalks) resolve();
  }

  #pollsDone(): Promise<unknown> {
    return Promise.all([...this.#consumers.values()].map(({ poller }) => poller.done()));
  }

  #flush(): Promise<unknown> {
    return Promise.all([...this.#consumers.values()].map((consumer) => consumer.flush()));
  }
}
