import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { isJunk } from '../job/payload.ts';
import { Planner } from '../scheduling/planner.ts';
import type { Hints, Lease, RemoteCommand, Revocation, Session, WorkerIdentity } from '../store/session.ts';
import { type Store, unsupported } from '../store/store.ts';
import type { Clock } from '../support/clock.ts';
import type { Logger } from '../support/logger.ts';
import { ActivityMeter } from './activity-meter.ts';
import { Background } from './background.ts';
import { ClaimLoop } from './claim-loop.ts';
import { Conditions } from './conditions.ts';
import type { Enqueue } from './context.ts';
import { type Ending, Endings } from './ending.ts';
import { Events } from './events.ts';
import type { Execution } from './execution.ts';
import type { WorkerConfig } from './options.ts';
import { Outage } from './outage.ts';
import { Slots } from './slots.ts';

/** What a worker borrows from its client. */
export interface WorkerServices {
  readonly store: Store;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly maxJobBytes: number;
  readonly enqueue: Enqueue;
  /** Runs before the first claim, and again until it succeeds. */
  readonly prepare: () => Promise<void>;
}

interface Owner {
  readonly isQuiet: () => boolean;
  readonly obey: (command: RemoteCommand) => void;
  /** Nothing runs here, and the queues gave nothing. */
  readonly idle: () => void;
}

/** How long a job that must run alone holds up the worker, waiting for the others to finish. */
const ISOLATION_WAIT_MS = 30_000;
/** With fewer slots, half of them are too few to be worth a call. */
const OVERLAP_FROM_SLOTS = 8;

function identify(
  { tag, concurrency, strategy, queues, leaseMs }: WorkerConfig,
  nowMs: number,
): WorkerIdentity {
  const host = process.env.DYNO ?? hostname();
  return {
    id: `${host}:${process.pid}:${randomBytes(6).toString('hex')}`,
    hostname: host,
    pid: process.pid,
    startedAtMs: nowMs,
    strategy: strategy.name === '' || strategy.name === 'strategy' ? 'custom' : strategy.name,
    queues,
    tag,
    concurrency,
    leaseMs,
  };
}

/** The parts of a worker, wired together. `Worker` decides when they start and stop. */
export class Engine {
  readonly identity: WorkerIdentity;
  readonly events: Events;
  readonly outage: Outage;
  readonly session: Session;
  readonly slots: Slots;
  readonly loop: ClaimLoop;
  readonly background: Background;
  readonly conditions = new Conditions();
  readonly #endings: Endings;
  readonly #meter: ActivityMeter;
  readonly #services: WorkerServices;

  constructor(config: WorkerConfig, services: WorkerServices, owner: Owner) {
    const { store, clock, logger } = services;
    const events = new Events(logger);
    const outage = new Outage(events, logger);
    const endings = new Endings({ ...services, config, events });
    const meter = new ActivityMeter(clock.now());
    const planner = new Planner({
      ...config,
      delayMs: config.emptyDelayMs,
      onFault: (error) => events.report(error),
    });
    this.identity = identify(config, clock.now());
    if (config.defaultJobs.size > 0 && !store.hasUnnamedJobs)
      throw unsupported(store, 'defaultJob', 'Every job there has a name, so leave it out.');
    const hints: Hints = {
      work: () => this.loop.wake(),
      due: (atMs) => this.background.promoter?.expect(atMs),
      reconnected: () => this.loop.doubt(),
    };
    const session = store.openSession(this.identity, hints, config);

    const slots = new Slots({
      ...services,
      config,
      endings,
      meter,
      settle: (ending) => this.loop.settle(ending),
      progress: (lease, json) => this.#reportProgress(lease, json),
      isolate: (execution) => this.#isolate(execution),
      freed: (queue, ranMs) => {
        planner.finished(queue, ranMs, clock.now());
        this.loop.wake();
        this.conditions.changed();
      },
    });
    this.loop = new ClaimLoop({
      session,
      planner,
      clock,
      outage,
      slots,
      concurrency: config.concurrency,
      queueCount: config.queues.length,
      mayOverlap: store.remote && config.concurrency >= OVERLAP_FROM_SLOTS,
      settled: (ending, refusal) => this.#settled(ending, refusal),
      orphaned: (leases) => leases.forEach((lease) => this.loop.settle(endings.handedBack(lease))),
      rested: () => {
        this.conditions.changed();
        if (slots.executions.size === 0) owner.idle();
      },
    });
    this.background = new Background({
      ...owner,
      session,
      clock,
      logger,
      outage,
      slots,
      meter,
      endings,
      leaseMs: config.leaseMs,
      maxJobBytes: services.maxJobBytes,
      schedules: config.schedules,
    });

    this.events = events;
    this.outage = outage;
    this.session = session;
    this.slots = slots;
    this.#endings = endings;
    this.#meter = meter;
    this.#services = services;
  }

  #settled(ending: Ending, refusal: Revocation | undefined): void {
    const { lease, job, event, destination } = ending;
    if (refusal === 'cancelled' && !isJunk(job))
      return this.loop.settle(this.#endings.dropped({ lease, job }, 'cancelled'));
    if (refusal) {
      const message = "This worker lost the job's lease before it finished, so its outcome is discarded.";
      return this.#services.logger.warn({ id: job.id, queue: lease.queue }, message);
    }
    if (event === 'completed' || event === 'failed') this.#meter.finished(lease.queue, event === 'failed');
    if (destination.to === 'retrying' || destination.to === 'scheduled')
      this.background.promoter?.expect(destination.atMs);
    this.#endings.announce(ending);
  }

  async #reportProgress(lease: Lease, progress: string): Promise<void> {
    const { store } = this.#services;
    if (!this.session.note) throw unsupported(store, 'progress', store.lacks?.records);
    // Progress is not worth failing a job for, and the heartbeat reports an outage.
    await this.session.note(lease, { progress }).catch(() => {});
  }

  async #isolate(suspect: Execution): Promise<boolean> {
    const isAlone = (): boolean => this.slots.executions.size === 1 && !this.loop.isBusy;
    await this.conditions.within(ISOLATION_WAIT_MS, () => suspect.ended || isAlone());
    const isolated = !suspect.ended && isAlone();
    // A note that fails may have arrived all the same, so the job stays alone either way.
    if (isolated) await this.session.note?.(suspect.lease, { alone: true }).catch(() => {});
    else this.loop.wake();
    return isolated;
  }
}
