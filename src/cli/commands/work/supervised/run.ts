// `fairturn work` in a process that a supervisor started.
import { debuglog } from 'node:util';
import type { Registry } from 'prom-client';
import { systemClock } from '../../../../support/clock.ts';
import { count, toError } from '../../../../support/describe.ts';
import { invalidOption } from '../../../../support/options.ts';
import { deferred } from '../../../../support/waiting.ts';
import type { WorkerConfig } from '../../../../worker/options.ts';
import type { WorkFlags } from '../flags.ts';
import { createLog, type Log } from '../log.ts';
import { withPlan } from '../plan.ts';
import { exitSoon, obeySignals } from '../process.ts';
import { type Observer, serve } from '../serve.ts';
import { WorkerSet } from '../worker-set.ts';
import { settleInherited, suspectRunning } from './blame.ts';
import { trackJobs } from './job-tracker.ts';
import { type Order, type Start, type StopKind, tooLittleMemory, unwrapped } from './protocol.ts';
import { memoryMb, Reporter, report } from './reporter.ts';

class Supervised {
  readonly #flags: WorkFlags;
  readonly #log: Log;
  readonly #workers: WorkerSet;
  readonly #start = deferred<Start>();
  #registry: Registry | undefined;

  constructor(flags: WorkFlags) {
    this.#flags = flags;
    this.#log = createLog(flags.logLevel ?? 'info');
    this.#workers = new WorkerSet(this.#log);
    // systemd and Heroku signal every process of a service, so a signal here is never a second one.
    obeySignals({ stop: () => this.#stop('graceful'), quiet: () => this.#workers.quiet() });
    process.on('message', (sent) => this.#obey(unwrapped(sent)));
  }

  async run(): Promise<void> {
    const start = await this.#start.promise;
    const reporter = new Reporter(this.#workers, start.limits);
    const [log, workers] = [this.#log, this.#workers];
    const prepare = (_: unknown, configs: readonly WorkerConfig[]): Promise<Observer> =>
      this.#prepare(start, reporter, configs);
    await withPlan(this.#flags, log, (plan) => serve({ plan, log, workers, prepare }));
    await this.#sendMetrics();
  }

  async #prepare(
    { limits, inherited }: Start,
    reporter: Reporter,
    configs: readonly WorkerConfig[],
  ): Promise<Observer> {
    const metrics = this.#flags.metricsPort === undefined ? undefined : await this.#collectMetrics();
    if (memoryMb() > limits.maxMemoryMb) throw tooLittleMemory(memoryMb(), limits);
    return {
      middleware: trackJobs(reporter.vitals, (configs[0] as WorkerConfig).jobs),
      observe: (worker, name) => {
        const started = this.#workers.all.length;
        metrics?.observe(worker, name);
        if (started === 1) settleInherited(worker, inherited);
        reporter.sendStatus();
        const { identity } = worker.engine;
        void report({ kind: 'started', identity, isLast: started === configs.length });
      },
    };
  }

  /** The figures of the store are left to the supervisor. */
  async #collectMetrics(): Promise<Observer> {
    const { collectDefaultMetrics, Registry } = await import('prom-client');
    const { WorkerMetrics } = await import('../../../../metrics/worker-metrics.ts');
    this.#registry = new Registry();
    collectDefaultMetrics({ register: this.#registry });
    return new WorkerMetrics(this.#registry);
  }

  async #sendMetrics(): Promise<void> {
    await report({ kind: 'metrics', snapshot: (await this.#registry?.getMetricsAsJSON()) ?? [] });
  }

  #obey(order: Order | undefined): void {
    if (order?.kind === 'start') this.#start.resolve(order);
    else if (order?.kind === 'stop') this.#stop(order.how);
    else if (order?.kind === 'quiet') this.#workers.quiet();
    else if (order?.kind === 'scrape') void this.#sendMetrics();
  }

  #stop(how: StopKind): void {
    if (how !== 'now' && this.#workers.isStopping) return;
    void report({ kind: 'stopped' });
    // Set before the stop's own timer of the same length, so that it fires first.
    for (const worker of how === 'memory' ? this.#workers.all : []) {
      systemClock.after(worker.engine.config.stopTimeoutMs, () => {
        const ids = suspectRunning(worker);
        if (ids.length > 0)
          this.#log.warn({ ids }, `Cut off ${count(ids.length, 'job')} that may be the cause of the growth.`);
      });
    }
    this.#workers.stop(how === 'now');
  }
}

export async function runSupervised(flags: WorkFlags): Promise<void> {
  if (!process.connected)
    throw invalidOption('--supervised', 'only a supervisor passes this. Use --processes.');
  try {
    await new Supervised(flags).run();
    await report({ kind: 'stopped' });
  } catch (thrown) {
    // Every worker meets the same mistake, so it is for the supervisor to say, once.
    const error: NodeJS.ErrnoException = toError(thrown);
    debuglog('fairturn')('%O', error);
    await report({ kind: 'failed', message: error.message, code: error.code });
    process.exitCode = 1;
  } finally {
    exitSoon();
  }
}
