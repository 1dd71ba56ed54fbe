// fairturn.yml. The two Ruby formats accept its keys too, and add their own.
import * as z from 'zod';
import { type ConnectOptions, connectOptions } from '../client/connect.ts';
import { name } from '../job/enqueue-options.ts';
import { rule, text } from '../support/options.ts';
import { type ScheduleOptions, scheduleOptions } from '../worker/schedules/schedule.ts';
import type { Reading } from './environments.ts';
import type { Variables } from './erb-expression.ts';
import { settingsFor } from './file-settings.ts';
import {
  asNumber,
  asSwitch,
  asText,
  inSeconds,
  isMap,
  list,
  numeric,
  positive,
  rulesOf,
  seconds,
  section,
} from './values.ts';
import { type ImpliedSettings, workerAliases, workerKeys, workRule } from './worker-settings.ts';

const scheduleRule = rulesOf<ScheduleOptions>(scheduleOptions);
const connectRule = rulesOf<ConnectOptions>(connectOptions);
const deadSetRule = rulesOf<NonNullable<ConnectOptions['deadSet']>>(connectOptions.shape.deadSet);

export const deadSetKeys = {
  max_jobs: numeric(deadSetRule('maxJobs')).optional(),
  max_age: inSeconds(deadSetRule('maxAge')).optional(),
};

/** `cron` and `timezone` have no looser form, and are read when the worker starts. */
const schedule = section({
  job: name,
  cron: z.custom<string>().optional(),
  every: inSeconds(scheduleRule('every')).optional(),
  timezone: z.custom<string>().optional(),
  input: z.unknown().optional(),
  priority: numeric(scheduleRule('priority')).optional(),
  queue: scheduleRule('queue').optional(),
  tenant: z.preprocess(asText, scheduleRule('tenant')).optional(),
  overlap: z
    .preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), scheduleRule('overlap'))
    .optional(),
  key: scheduleRule('key').optional(),
});

export const fairturnKeys = {
  require: list(text(4096)).optional(),
  url: connectRule('url').optional(),
  ...workerKeys,
  timeout: inSeconds(workRule('stopTimeout')).optional(),
  lease: inSeconds(workRule('lease')).optional(),
  max_block: inSeconds(workRule('maxBlock')).optional(),
  processes: positive.optional(),
  max_memory: positive.optional(),
  kill_after: seconds().optional(),
  retry: z.preprocess((value) => asSwitch(asNumber(value)), workRule('retry')).optional(),
  keep: inSeconds(workRule('keep')).optional(),
  keep_logs: z.preprocess(asSwitch, workRule('keepLogs')).optional(),
  tag: z.preprocess(asText, workRule('tag')).optional(),
  schedules: list(schedule).optional(),
  dead_set: section(deadSetKeys).optional(),
  max_job_bytes: numeric(connectRule('maxJobBytes')).optional(),
  store_timeout: inSeconds(connectRule('timeout')).optional(),
  prefix: connectRule('prefix').optional(),
  schema: connectRule('schema').optional(),
  redis_options: rule<object>("a map of ioredis's options", isMap).optional(),
};

export const fairturnAliases = { ...workerAliases, stopTimeout: 'timeout' };

export type Settings = z.output<z.ZodObject<typeof fairturnKeys>>;

/** The flags that change what a format makes of its file. */
export type Overrides = Pick<Settings, 'url' | 'queues' | 'concurrency' | 'delay'>;

export interface FormatContext extends Reading {
  readonly variables: Variables;
  readonly overrides: Overrides;
}

/** What a file asks for, in fairturn.yml's terms. */
export interface Interpretation {
  /** For the process, and for every worker where it says nothing else. */
  readonly settings: Settings;
  readonly workers: readonly (ImpliedSettings & { readonly name?: string })[];
  readonly sqs?: () => Promise<ConnectOptions['sqs']>;
  readonly verbose?: boolean;
}

export function interpretFairturn(data: unknown, context: FormatContext): Interpretation {
  const inFile = settingsFor(data, { shape: fairturnKeys, aliases: fairturnAliases }, context);
  const settings = { ...inFile.settings, ...context.overrides };
  return { settings, workers: [settings] };
}
