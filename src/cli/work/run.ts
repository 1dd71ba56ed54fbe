import { connect } from '../../client/connect.ts';
import { FairturnError } from '../../support/errors.ts';
import { workerConfig } from '../../worker/options.ts';
import type { WorkFlags } from '../commands/work.ts';
import { Crew } from './crew.ts';
import { logJobs } from './job-log.ts';
import { loadJobModules } from './job-modules.ts';
import { createLog } from './log.ts';
import { type Plan, planOf } from './plan.ts';
import { exitSoon, obeySignals } from './process.ts';

/** The library blames its own functions for an option, but here the options came from a file. */
function blamingFile(error: unknown, { file }: Plan): unknown {
  if (file === undefined || !(error instanceof FairturnError)) return error;
  const message = error.message.replace(/^(work|connect): /, () => `${file}: `);
  return new FairturnError(error.code, message, { cause: error });
}

async function serve(plan: Plan, flags: WorkFlags, starting: (crew: Crew) => void): Promise<void> {
  const log = createLog(flags.logLevel ?? (plan.verbose ? 'debug' : 'info'));
  const modules = await loadJobModules(plan.modules);
  const client = await connect({ ...plan.connect, logger: log, middleware: modules.enqueueMiddleware });
  const crew = new Crew(log);
  try {
    const jobs = await modules.jobs(client);
    const all = plan.workers.map(({ options }) => ({ ...options, jobs, middleware: modules.runMiddleware }));
    // A mistake in the last worker's options must not come to light after the first has taken a job.
    for (const options of all) workerConfig(options);

    if (plan.file !== undefined)
      log.info({}, `Read ${plan.file} in ${plan.format}'s format, for ${plan.environment}.`);
    for (const warning of plan.warnings) log.warn({}, warning);
    starting(crew);
    await Promise.all(all.map((options) => crew.add(client, options, (worker) => logJobs(worker, log))));
    await crew.stopped();
  } finally {
    await client.close();
  }
}

export async function runWorkers(flags: WorkFlags): Promise<void> {
  let crew: Crew | undefined;
  let isQuiet = false;
  obeySignals({
    // Until there is a crew, no job has been taken and there is nothing to wait for.
    stop: () => (crew ? crew.stop() : process.exit()),
    quiet: () => (crew ? crew.quiet() : (isQuiet = true)),
  });
  try {
    const plan = await planOf(flags);
    await serve(plan, flags, (started) => {
      crew = started;
      if (isQuiet) crew.quiet();
    }).catch((error: unknown) => {
      throw blamingFile(error, plan);
    });
  } finally {
    exitSoon();
  }
}
