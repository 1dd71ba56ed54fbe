// --processes: runs the same command in several child processes, and replaces those that exit, grow or hang.
// It loads no job, so nothing that a job does can take it down.
import { setMaxListeners } from 'node:events';
import type { Client } from '../../../../client/client.ts';
import { connect } from '../../../../client/connect.ts';
import { count } from '../../../../support/describe.ts';
import { parseDuration } from '../../../../support/duration.ts';
import { checked } from '../../../../support/options.ts';
import { workOptions } from '../../../../worker/options.ts';
import { printError } from '../../../output.ts';
import type { WorkFlags } from '../flags.ts';
import type { Log } from '../log.ts';
import { logPlan, type Plan } from '../plan.ts';
import type { Limits } from '../supervised/protocol.ts';
import type { Child, Exit } from './child.ts';
import type { CombinedMetrics } from './combined-metrics.ts';
import { Keeper, type KeeperHost } from './keeper.ts';

const KILL_AFTER_MS = 30_000;

function limitsOf({ supervisor, workers }: Plan): Limits {
  // The workers of one process share these.
  const { stopTimeout, maxBlock, lease } = checked(workOptions, { ...workers[0]?.options, jobs: [] }, 'work');
  return {
    killAfterMs: parseDuration(supervisor.killAfter) ?? KILL_AFTER_MS,
    stopTimeoutMs: stopTimeout,
    maxBlockMs: Math.max(maxBlock, lease),
    maxMemoryMb: supervisor.maxMemory ?? Infinity,
  };
}

export class Supervisor {
  readonly #flags: WorkFlags;
  readonly #plan: Plan;
  readonly #log: Log;
  readonly #children = new Set<Child>();
  /** Only a worker can tell, since by default they are the jobs' own. */
  readonly #queues = new Set<string>();
  readonly #stopping = new AbortController();
  #metrics: CombinedMetrics | undefined;
  #failure: Exit | undefined;
  #starts = 0;
  #isQuiet = false;

  constructor(flags: WorkFlags, plan: Plan, log: Log) {
    this.#flags = flags;
    this.#plan = plan;
    this.#log = log;
    setMaxListeners(0, this.#stopping.signal);
  }

  async run(): Promise<void> {
    // The queues' settings are for the workers to apply.
    const client = await connect({ ...this.#plan.connect, queues: {}, logger: this.#log });
    try {
      logPlan(this.#plan, this.#log);
      if (this.#flags.metricsPort !== undefined) await this.#monitor(client);
      await this.#keepWorkers(client);
    } finally {
      await client.close();
    }
    if (!this.#failure) return this.#log.info({}, 'Every worker has stopped.');
    const { error, description, status } = this.#failure;
    if (error) throw error;
    printError(`A worker ${description} before it had started.`);
    process.exitCode = status;
  }

  quiet(): void {
    this.#isQuiet = true;
    for (const child of this.#children) child.quiet();
  }

  /** Gracefully the first time, and at once after that. */
  stop(): void {
    const how = this.#stopping.signal.aborted ? 'now' : 'graceful';
    this.#stopping.abort();
    for (const child of this.#children) child.stop(how);
  }

  get #processes(): number {
    return this.#plan.supervisor.processes ?? 1;
  }

  async #keepWorkers(client: Client): Promise<void> {
    const host: KeeperHost = {
      store: await client.core.ready(),
      limits: limitsOf(this.#plan),
      log: this.#log,
      stopping: this.#stopping.signal,
      forked: (child) => {
        this.#children.add(child);
        if (this.#isQuiet) child.quiet();
      },
      started: ({ identities }) => {
        this.#starts++;
        for (const { name } of identities.flatMap(({ queues }) => queues)) this.#queues.add(name);
      },
      exited: (child) => {
        this.#children.delete(child);
        this.#metrics?.keepCountsOf(child);
      },
    };
    const keep = async (): Promise<void> => {
      const failure = await new Keeper(host).run();
      if (!failure || this.#stopping.signal.aborted) return;
      this.#failure = failure;
      this.stop();
    };
    this.#log.info({}, `Supervising ${count(this.#processes, 'worker')}.`);
    await Promise.all(Array.from({ length: this.#processes }, keep));
  }

  async #monitor(client: Client): Promise<void> {
    const { CombinedMetrics } = await import('./combined-metrics.ts');
    const { startMonitor } = await import('../monitor.ts');
    const metrics = new CombinedMetrics(client, this.#children, this.#queues);
    this.#metrics = metrics;
    await startMonitor(this.#flags, this.#log, {
      metrics: () => metrics.scrape(),
      workers: () => [...this.#children].flatMap(({ workers }) => workers),
      hasStarted: () => this.#starts >= this.#processes,
    });
  }
}
