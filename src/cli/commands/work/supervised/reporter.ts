// What a supervised worker tells its supervisor.
import { Worker as Thread } from 'node:worker_threads';
import { overdueIn } from '../../../../worker/overdue.ts';
import { healthOf } from '../health.ts';
import type { WorkerSet } from '../worker-set.ts';
import { type Limits, type Overdue, REPORT_EVERY_MS, type Report, wrapped } from './protocol.ts';
import { Vitals } from './vitals.ts';
import type { WatchdogData } from './watchdog-thread.ts';

/** Resolves once it is sent, or can't be because the supervisor is gone. */
export function report(message: Report): Promise<void> {
  return new Promise((resolve) => process.send?.(wrapped(message), undefined, undefined, () => resolve()));
}

export function memoryMb(): number {
  return Math.round(process.memoryUsage.rss() / 2 ** 20);
}

/** Sends the workers' status for as long as the event loop turns. When it doesn't, the watchdog thread takes over. */
export class Reporter {
  readonly vitals = new Vitals();
  readonly #workers: WorkerSet;
  readonly #overdueSinceMs = new WeakMap<object, number>();

  constructor(workers: WorkerSet, limits: Limits) {
    this.#workers = workers;
    this.vitals.pulse();
    const workerData: WatchdogData = { memory: this.vitals.memory, limits };
    // With the application's own flags, the thread would load its preloads and instrumentation again.
    new Thread(new URL('./watchdog-thread.js', import.meta.url), { workerData, execArgv: [] }).unref();
    setInterval(() => this.sendStatus(), REPORT_EVERY_MS).unref();
  }

  sendStatus(): void {
    this.vitals.pulse();
    const workers = this.#workers.all.map(healthOf);
    void report({
      kind: 'status',
      workers,
      memoryMb: memoryMb(),
      hasRunJobs: this.vitals.hasRunJobs,
      overdue: this.#longestOverdue(),
    });
  }

  #longestOverdue(): Overdue | undefined {
    const nowMs = performance.now();
    const overdue = this.#workers.all.flatMap(overdueIn).map((run): Overdue => {
      const sinceMs = this.#overdueSinceMs.get(run) ?? nowMs;
      this.#overdueSinceMs.set(run, sinceMs);
      return { id: run.job.id, name: run.job.name, forMs: nowMs - sinceMs };
    });
    return overdue.sort((a, b) => b.forMs - a.forMs)[0];
  }
}
