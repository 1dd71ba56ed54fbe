// What the flags and the config file ask for, together.
import { existsSync } from 'node:fs';
import { type Config, readConfig, type SupervisorSettings } from '../../../config/config.ts';
import { findModule } from '../../../config/modules.ts';
import { loadStrategy } from '../../../config/strategies.ts';
import { queueEntry } from '../../../config/worker-settings.ts';
import { defined } from '../../../support/defined.ts';
import { describe } from '../../../support/describe.ts';
import { FairturnError } from '../../../support/errors.ts';
import { checked, invalidOption } from '../../../support/options.ts';
import type { WorkFlags } from './flags.ts';
import type { Log } from './log.ts';

export interface Plan extends Omit<Config, 'modules'> {
  /** With no `processes`, this process is the only worker. */
  readonly supervisor: SupervisorSettings;
  readonly file: string | undefined;
  /** Absolute paths. */
  readonly modules: readonly string[];
}

export const DEFAULT_FILE = 'fairturn.yml';

function supervisorOf({ processes, maxMemory, killAfter }: WorkFlags, config: Config): SupervisorSettings {
  const settings = { ...config.supervisor, ...defined({ processes, maxMemory, killAfter }) };
  if (settings.processes !== undefined || Object.keys(settings).length === 0) return settings;
  const [flag, key] = settings.maxMemory ? ['--max-memory', 'max_memory'] : ['--kill-after', 'kill_after'];
  throw invalidOption(
    (maxMemory ?? killAfter) === undefined ? key : flag,
    'it has no effect without a supervisor. Add --processes 1, or more.',
  );
}

async function planOf(flags: WorkFlags): Promise<Plan> {
  const { url, concurrency, delay, timeout, untilEmpty, environment, configFormat: format } = flags;
  if (flags.metricsHost !== undefined && flags.metricsPort === undefined)
    throw invalidOption('--metrics-host', 'it has no effect without --metrics-port. Add that.');
  const file = flags.config ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  const queues = flags.queue?.map((entry) => checked(queueEntry, entry, `-q ${describe(entry)}`));
  const config = await readConfig({
    file,
    format,
    environment,
    overrides: { url, queues, concurrency, delay },
  });

  const references = flags.require?.map((value) => ({ value, where: '-r' })) ?? config.modules;
  if (references.length === 0)
    throw invalidOption(
      'work',
      'no module of jobs is named. Pass -r jobs.ts, or set require in the config file.',
    );
  const strategy =
    flags.strategy === undefined
      ? undefined
      : await loadStrategy({ value: flags.strategy, where: '--strategy' });
  const forAll = defined({ strategy, stopTimeout: timeout, untilEmpty });
  return {
    ...config,
    file,
    supervisor: supervisorOf(flags, config),
    modules: [...new Set(references.map(findModule))],
    workers: config.workers.map((worker) => ({ ...worker, options: { ...worker.options, ...forAll } })),
  };
}

export function logPlan({ file, format, environment, warnings }: Plan, log: Log): void {
  if (file !== undefined) log.info({ format, environment }, `Read ${file}.`);
  for (const warning of warnings) log.warn({}, warning);
}

/** The library blames its own functions for an option, but here the options came from a file. */
function blamingFile(error: unknown, { file }: Plan): unknown {
  if (file === undefined || !(error instanceof FairturnError)) return error;
  const message = error.message.replace(/^(work|connect): /, () => `${file}: `);
  return new FairturnError(error.code, message, { cause: error });
}

export async function withPlan(
  flags: WorkFlags,
  log: Log,
  carryOut: (plan: Plan) => Promise<void>,
): Promise<void> {
  const plan = await planOf(flags);
  if (plan.verbose && !flags.logLevel) log.level = 'debug';
  await carryOut(plan).catch((error: unknown) => {
    throw blamingFile(error, plan);
  });
}
