import type { RemoteCommand, Session } from '../store/session.ts';
import type { Clock } from '../support/clock.ts';
import type { Logger } from '../support/logger.ts';
import { repeat, retryDelayMs } from '../support/waiting.ts';
import type { ActivityMeter } from './activity-meter.ts';
import type { Endings } from './ending.ts';
import type { Outage } from './outage.ts';
import { Promoter } from './promoter.ts';
import { Recovery } from './recovery.ts';
import { Recurrer } from './recurring/recurrer.ts';
import type { Schedule } from './recurring/schedule.ts';
import type { Slots } from './slots.ts';

interface BackgroundHost {
  readonly session: Session;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly outage: Outage;
  readonly slots: Slots;
  readonly meter: ActivityMeter;
  readonly endings: Endings;
  readonly leaseMs: number;
  readonly maxJobBytes: number;
  readonly schedules: readonly Schedule[];
  readonly isQuiet: () => boolean;
  readonly obey: (command: RemoteCommand) => void;
}

const INTERVAL_MS = 1000;

/** What a worker does besides running jobs: its heartbeat, and its share of the chores. */
export class Background {
  readonly #host: BackgroundHost;
  readonly #stopping = new AbortController();
  readonly #recurrer: Recurrer | undefined;
  readonly #chores: (() => Promise<unknown>)[] = [];
  readonly promoter: Promoter | undefined;
  readonly beatEveryMs: number;

  constructor(host: BackgroundHost) {
    const { upkeep } = host.session;
    this.#host = host;
    this.promoter = upkeep && new Promoter(upkeep, host.clock, this.#stopping.signal);
    if (upkeep && host.schedules.length > 0) {
      this.#recurrer = new Recurrer(host.schedules, {
        ...host,
        timetable: upkeep.timetable,
        signal: this.signal,
      });
    }
    this.beatEveryMs = Math.min(INTERVAL_MS, host.leaseMs / 5);
  }

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  start(): void {
    const { upkeep } = this.#host.session;
    this.every('heartbeat', this.beatEveryMs, () => this.beat());
    if (!upkeep) return;
    this.every('promotion', INTERVAL_MS, () => this.enqueueWhatIsDue());
    const recovery = new Recovery(this.#host, upkeep, INTERVAL_MS);
    this.every('recovery', INTERVAL_MS, () => recovery.look());
    this.every('tidying', INTERVAL_MS, async () => {
      let more = true;
      while (more && !this.signal.aborted) more = await upkeep.tidy();
    });
  }

  async enqueueWhatIsDue(): Promise<void> {
    await this.#recurrer?.tick();
    await this.promoter?.promote();
  }

  stop(): void {
    this.#stopping.abort();
  }

  /** Runs `chore` until the worker stops. A failure counts towards an outage, and is tried again soon. */
  every(name: string, intervalMs: number, chore: () => Promise<unknown>): void {
    const { outage } = this.#host;
    let failures = 0;
    this.#chores.push(chore);
    void repeat(async () => {
      try {
        await chore();
        outage.succeeded(name);
        failures = 0;
        return intervalMs;
      } catch (error) {
        if (!this.signal.aborted) outage.failed(name, error);
        return retryDelayMs(++failures);
      }
    }, this.signal);
  }

  /** Does every chore once more, now. */
  async catchUp(): Promise<void> {
    for (const chore of this.#chores) if (!this.signal.aborted) await chore();
  }

  async beat(): Promise<void> {
    const { session, clock, slots, meter, isQuiet, obey } = this.#host;
    const nowMs = clock.now();
    const executions = [...slots.executions];
    const { revoked, command } = await session.beat({
      nowMs,
      quiet: isQuiet(),
      activity: meter.take(nowMs),
      slots: executions.map(({ lease, job, startedAtMs, ended }) => {
        return { lease, id: job.id, name: job.name, startedAtMs, overdue: ended };
      }),
    });
    executions.forEach((execution, index) => {
      const why = revoked.get(index);
      if (why) slots.revoke(execution, why);
    });
    if (command) obey(command);
  }
}
