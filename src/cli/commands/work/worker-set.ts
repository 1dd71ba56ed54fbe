import type { Client } from '../../../client/client.ts';
import { count } from '../../../support/describe.ts';
import type { WorkOptions } from '../../../worker/options.ts';
import type { Worker } from '../../../worker/worker.ts';
import type { Log } from './log.ts';

/** How long a handler whose signal has aborted gets for its `finally` blocks. */
const FINALLY_MS = 1000;

/** The workers of this process, which are quieted and stopped as one. */
export class WorkerSet {
  readonly all: Worker[] = [];
  /** Whether a worker has been asked for, and so may hold jobs. */
  #hasBegun = false;
  readonly #log: Log;
  #quiet = false;
  #stopping: { timeout?: 0 } | undefined;

  constructor(log: Log) {
    this.#log = log;
  }

  get isQuiet(): boolean {
    return this.#quiet;
  }

  get isStopping(): boolean {
    return this.#stopping !== undefined;
  }

  /** An order that came while the worker was starting applies to it too. */
  async add(client: Client, options: WorkOptions, observe: (worker: Worker) => void): Promise<void> {
    this.#hasBegun = true;
    const worker = await client.work(options);
    this.all.push(worker);
    observe(worker);
    if (this.#quiet) worker.quiet();
    if (this.#stopping) void worker.stop(this.#stopping);
    // With `untilEmpty` each stops in its own time. Otherwise it was told to, from afar, and that is for all.
    if (!options.untilEmpty) void worker.stopped.then(() => this.#stopping || this.#stopAll({}));
  }

  quiet(): void {
    this.#log.info({}, 'Quiet: taking no more jobs. Send TERM to stop.');
    this.#quiet = true;
    for (const worker of this.all) worker.quiet();
  }

  /** Gracefully the first time, and at once after that. */
  stop(atOnce = this.isStopping): void {
    // While the code loads, no job has been taken and there is nothing to wait for.
    if (!this.#hasBegun) process.exit();
    const busy = this.#busy();
    const waiting = busy > 0 ? `: waiting for ${count(busy, 'job')}. A second signal stops at once` : '';
    this.#log.info({}, atOnce ? 'Stopping at once.' : `Stopping${waiting}.`);
    this.#stopAll(atOnce ? { timeout: 0 } : {});
  }

  /** Resolves to the ids of the jobs that were put back. */
  async stopped(): Promise<string[]> {
    const reports = await Promise.all(this.all.map((worker) => worker.stopped));
    await Promise.all(
      this.all.map(({ engine: { conditions, slots } }) =>
        conditions.within(FINALLY_MS, () => slots.executions.size === 0),
      ),
    );
    return reports.flatMap(({ handedBack }) => handedBack);
  }

  #busy(): number {
    return this.all.reduce((sum, worker) => sum + worker.status().busy, 0);
  }

  #stopAll(how: { timeout?: 0 }): void {
    this.#stopping = how;
    for (const worker of this.all) void worker.stop(how);
  }
}
