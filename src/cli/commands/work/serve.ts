// The life of a process that runs jobs: load the modules, start the workers, wait for them to stop, and clean up.
import type { Client } from '../../../client/client.ts';
import { connect } from '../../../client/connect.ts';
import { count } from '../../../support/describe.ts';
import { type RunMiddleware, type WorkerConfig, workerConfig } from '../../../worker/options.ts';
import type { Worker } from '../../../worker/worker.ts';
import { Hooks } from './hooks.ts';
import { logJobs } from './job-log.ts';
import { type JobModules, loadJobModules } from './job-modules.ts';
import type { Log } from './log.ts';
import type { Plan } from './plan.ts';
import { traceStrayErrors } from './stray-errors.ts';
import type { WorkerSet } from './worker-set.ts';

/** What reports on the workers: to Prometheus, or to a supervisor. */
export interface Observer {
  readonly middleware?: RunMiddleware;
  /** Called before the worker's first claim. */
  observe(worker: Worker, name: string | undefined): void;
}

interface Setting {
  readonly plan: Plan;
  readonly log: Log;
  readonly workers: WorkerSet;
  /** Called once the options are known to be good, and before any worker starts. */
  readonly prepare: (client: Client, configs: readonly WorkerConfig[]) => Promise<Observer | undefined>;
}

async function startWorkers(
  client: Client,
  modules: JobModules,
  hooks: Hooks,
  setting: Setting,
): Promise<void> {
  const { plan, log, workers, prepare } = setting;
  const jobs = await modules.jobs(client, hooks);
  const added = hooks.takeSchedules(workerConfig({ jobs }).jobs);
  const planned = plan.workers.map(({ name, options }, index) => ({
    name,
    options: { ...options, jobs, schedules: [...(options.schedules ?? []), ...(index === 0 ? added : [])] },
  }));
  // A mistake in the last worker's options must not come to light after the first has taken a job.
  const configs = planned.map(({ options }) => workerConfig(options));
  const observer = await prepare(client, configs);

  const middleware = [
    traceStrayErrors(log),
    ...(observer?.middleware ? [observer.middleware] : []),
    ...modules.runMiddleware,
  ];
  const starts = planned.map(({ name, options }) =>
    workers.add(client, { ...options, middleware }, (worker) => {
      logJobs(worker, log);
      hooks.observe(worker);
      observer?.observe(worker, name);
    }),
  );
  await Promise.all(starts);
}

export async function serve(setting: Setting): Promise<void> {
  const { plan, log, workers } = setting;
  const modules = await loadJobModules(plan.modules);
  const client = await connect({ ...plan.connect, logger: log, middleware: modules.enqueueMiddleware });
  const hooks = new Hooks();
  let ids: string[];
  try {
    await startWorkers(client, modules, hooks, setting);
    ids = await workers.stopped();
  } finally {
    // When one worker fails to start, the others may be running jobs that need what is about to be closed.
    await Promise.all(workers.all.map((worker) => worker.stop()));
    await hooks.cleanUp(log);
    await client.close();
  }
  if (ids.length === 0) log.info({}, 'Stopped.');
  else log.warn({ ids }, `Stopped, and put back ${count(ids.length, 'unfinished job')}.`);
}
