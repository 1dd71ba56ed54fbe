import type { Session, Upkeep } from '../../store/session.ts';
import { count } from '../../support/describe.ts';
import type { Logger } from '../../support/logger.ts';
import type { HistoryMeter } from '../heartbeat/history-meter.ts';
import type { Endings } from '../running/ending.ts';

interface RecoveryHost {
  readonly session: Session;
  readonly endings: Endings;
  readonly history: HistoryMeter;
  readonly logger: Logger;
  readonly workerId: string;
  readonly leaseMs: number;
}

const LONGEST_GRACE_MS = 2000;

/**
 * Returns the jobs of dead workers to their queues. When the store was away, or the whole machine asleep,
 * every lease looks lapsed. So leases must stay lapsed for a while in which live workers could renew them.
 */
export class Recovery {
  readonly #host: RecoveryHost;
  readonly #upkeep: Upkeep;
  readonly #longestGapMs: number;
  #lastLookMs = -Infinity;
  /** By worker. */
  #lapsedSinceMs = new Map<string, number>();

  constructor(host: RecoveryHost, upkeep: Upkeep, lookEveryMs: number) {
    this.#host = host;
    this.#upkeep = upkeep;
    this.#longestGapMs = lookEveryMs + Math.max(lookEveryMs, host.leaseMs / 2);
  }

  async look(): Promise<void> {
    // A look that fails leaves every wait to start again.
    const earlier = this.#lapsedSinceMs;
    this.#lapsedSinceMs = new Map();
    const lapsed = (await this.#upkeep.lapsed()).filter((id) => id !== this.#host.workerId);
    const nowMs = performance.now();
    if (nowMs - this.#lastLookMs > this.#longestGapMs) earlier.clear();
    this.#lastLookMs = nowMs;
    this.#lapsedSinceMs = new Map(lapsed.map((id) => [id, earlier.get(id) ?? nowMs]));

    const graceMs = Math.min(LONGEST_GRACE_MS, this.#host.leaseMs);
    const dead = [...this.#lapsedSinceMs]
      .filter(([, sinceMs]) => nowMs - sinceMs >= graceMs)
      .map(([id]) => id);
    if (dead.length > 0) await this.#recover(dead);
  }

  /** Each job is settled under its own lease, so only one worker succeeds. */
  async #recover(workerIds: readonly string[]): Promise<void> {
    const { session, endings, history, logger } = this.#host;
    for await (const leases of this.#upkeep.abandoned(workerIds)) {
      const attempted = leases.map((lease) => endings.recovered(lease));
      if (attempted.length === 0) continue;
      const { refused } = await session.exchange(attempted, undefined);
      const recovered = attempted.filter((_, index) => !refused.has(index));
      // Another worker is at it, and two would put the jobs back out of order.
      if (recovered.length === 0) return;
      logger.warn({}, `Recovered ${count(recovered.length, 'job')} from a worker that stopped answering.`);
      for (const ending of recovered) {
        history.count(ending);
        endings.announce(ending);
      }
    }
  }
}
