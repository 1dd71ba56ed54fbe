import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../support/duration.ts';
import type { JobLogger } from '../support/logger.ts';
import { describe } from '../support/describe.ts';
import {
  callback,
  checked,
  duration,
  finiteNumber,
  flag,
  invalidOption,
  options,
  rule,
} from '../support/options.ts';
import { cost, type EnqueueOptions, name, retry } from './enqueue-options.ts';
import { DEFAULT_QUEUE } from './payload.ts';

/** What follows the job in a call to `enqueue`. The input may be left out only if the job needs none. */
export type EnqueueArguments<Input> = undefined extends Input
  ? [input?: Input, options?: EnqueueOptions]
  : [input: Input, options?: EnqueueOptions];

export type EnqueueItem<Input> = EnqueueOptions &
  (undefined extends Input ? { input?: Input } : { input: Input });

/** A parent waits for each child that it makes, so none may be a duplicate or stand behind another job. */
export type ChildOptions = Omit<
  EnqueueOptions,
  'unique' | 'uniqueUntil' | 'uniqueFor' | 'onDuplicate' | 'sequence' | 'transaction'
>;

export type ChildItem<Input> = ChildOptions &
  (undefined extends Input ? { input?: Input } : { input: Input });

interface Children {
  <Input = unknown, Result = unknown>(
    name: string,
    job: JobDefinition<Input, unknown, Result> | string,
    items: readonly ChildItem<NoInfer<Input>>[],
    options?: ChildOptions & { settled?: false | undefined },
  ): Promise<Result[]>;
  <Input = unknown, Result = unknown>(
    name: string,
    job: JobDefinition<Input, unknown, Result> | string,
    items: readonly ChildItem<NoInfer<Input>>[],
    options: ChildOptions & { settled: true },
  ): Promise<PromiseSettledResult<Result>[]>;
}

/** The second argument of a handler. */
export interface JobContext {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly priority: number;
  readonly tenant: string | undefined;
  /** Counts from 1. */
  readonly attempt: number;
  /** When the job last became due. */
  readonly enqueuedAt: Date | undefined;
  /** Aborts on a timeout, a cancel, a lost lease, or a stop that runs out of time. `reason.code` says which. */
  readonly signal: AbortSignal;
  /** Aborts as soon as the worker begins to stop, so that a long job can save its place and `return job.snooze(0)`. */
  readonly stopSignal: AbortSignal;
  readonly log: JobLogger;
  /** The stored `args` array as JSON text, for integers that a JavaScript number would round. */
  readonly rawArgs: string;
  readonly meta: Readonly<Record<string, string>>;
  /** Like `client.enqueue`. The new job inherits this one's tenant, and nothing else. */
  readonly enqueue: <Input = unknown>(
    job: JobDefinition<Input, unknown, unknown> | string,
    ...rest: EnqueueArguments<NoInfer<Input>>
  ) => Promise<string>;
  /** Like `client.enqueueMany`, and inherits as `enqueue` does. */
  readonly enqueueMany: <Input = unknown>(
    job: JobDefinition<Input, unknown, unknown> | string,
    items: readonly EnqueueItem<NoInfer<Input>>[],
    options?: EnqueueOptions,
  ) => Promise<string[]>;
  /** Publishes a JSON value of up to 64 KiB, which `client.job(id).get()` and `watch()` show. */
  readonly progress: (value: unknown) => Promise<void>;
  /**
   * When the handler returns, run the job again after a delay or at a time, with no attempt used. With `hold`, its tenant
   * or its whole queue starts nothing until then, and the job keeps its place at the front.
   */
  readonly snooze: (until: Duration | Date, options?: { hold?: 'tenant' | 'queue' | undefined }) => undefined;
  /** Calls `fn` and stores what it gives, which must be exact JSON or `undefined`. Later runs of the job get that instead. */
  readonly step: <Value>(name: string, fn: () => Value | PromiseLike<Value>) => Promise<Value>;
  /** Enqueues a job once, and gives its result. This job holds no slot meanwhile, and then runs again from the top. */
  readonly child: <Input = unknown, Result = unknown>(
    name: string,
    job: JobDefinition<Input, unknown, Result> | string,
    ...rest: undefined extends Input
      ? [input?: NoInfer<Input>, options?: ChildOptions]
      : [input: NoInfer<Input>, options?: ChildOptions]
  ) => Promise<Result>;
  /**
   * The same for many, with the results in the order of `items`. Once all have ended, it throws `CHILD_FAILED` if any
   * didn't complete, unless `settled` is set. The other options are for every item, whose own win.
   */
  readonly children: Children;
  /** Waits for a time, with no slot held. The job then runs again from the top. */
  readonly sleep: (name: string, until: Duration | Date) => Promise<void>;
  /** For middleware: `next()` resolved because the job waits for children or sleeps, and not because it returned. */
  readonly suspended: boolean;
}

type Handler<Input, Result> = (input: Input, job: JobContext) => Result | PromiseLike<Result>;

/** What a handler may return where `Result` is stated. `void` takes anything, and `snooze` gives `undefined`. */
type Fitting<Result> = Result | undefined | (void extends Result ? unknown : never);

interface JobOptions {
  /** Sidekiq's `class`. It is stored with each job, so renaming it orphans those that wait. */
  name: string;
  /** Default `'default'`. */
  queue?: string | undefined;
  /** Default 0. Any other value needs a dynamic queue. */
  priority?: number | undefined;
  /** For jobs that are enqueued from this definition with no `cost` of their own. Default 1. */
  cost?: number | undefined;
  /** Default 25. 0 goes straight to the dead set; `false` drops the job when it fails. */
  retry?: number | boolean | undefined;
  /** The wait after failed attempt number `attempt`, from 1. Default: Sidekiq's curve, with jitter. */
  backoff?: ((attempt: number, error: Error) => Duration) | undefined;
  /** Aborts `job.signal` and fails the attempt. A handler that ignores the signal keeps its slot. */
  timeout?: Duration | undefined;
  /** Keep the job and its result for this long after it completes, expires or is cancelled. 0 turns down the worker's `keep`. */
  keep?: Duration | undefined;
  /** Store the last 200 lines of `job.log` with the job, secrets and all. Default: the worker's `keepLogs`. */
  keepLogs?: boolean | undefined;
  /** The input is the whole `args` array, as for a Ruby job with positional arguments. */
  spread?: boolean | undefined;
}

/** The checked options of a definition. */
export interface JobSpec {
  readonly name: string;
  readonly queue?: string;
  readonly priority?: number;
  readonly cost?: number;
  readonly retry?: number | boolean;
  readonly backoff?: (attempt: number, error: Error) => unknown;
  readonly timeoutMs?: number;
  readonly keepMs?: number;
  readonly keepLogs?: boolean;
  readonly spread?: boolean;
  readonly schema?: StandardSchemaV1;
  readonly run?: Handler<unknown, unknown>;
}

/** A registered symbol, so that one copy of the library reads the definitions of another. */
const SPEC = Symbol.for('fairturn.job');

/** A job that can be enqueued. `Input` is what `enqueue` takes, and `Parsed` is what its schema makes of that. */
export interface JobDefinition<Input = unknown, Parsed = Input, Result = unknown> {
  readonly name: string;
  readonly queue: string;
  /** The same job with a handler, for `work`. */
  handle<Returned extends Fitting<Result>>(
    run: Handler<Parsed, Returned>,
  ): RunnableJob<Input, Parsed, Returned>;
  /** Carries the types. It has no value. */
  readonly '~types'?: { input: Input; result: Result };
}

export interface RunnableJob<Input = unknown, Parsed = Input, Result = unknown>
  extends JobDefinition<Input, Parsed, Result> {
  run(input: Parsed, job: JobContext): Result | PromiseLike<Result>;
  /** The same job with another handler, whose result may be of another type. */
  handle<Returned>(run: Handler<Parsed, Returned>): RunnableJob<Input, Parsed, Returned>;
}

const jobOptions = options({
  name,
  queue: name.optional(),
  input: rule<StandardSchemaV1>(
    'a Standard Schema, such as one from zod, valibot or arktype',
    (value) => typeof (value as StandardSchemaV1 | null)?.['~standard']?.validate === 'function',
  ).optional(),
  priority: finiteNumber.optional(),
  cost: cost.optional(),
  retry: retry.optional(),
  backoff: callback<JobSpec['backoff']>().optional(),
  timeout: duration(1).optional(),
  keep: duration().optional(),
  keepLogs: flag.optional(),
  spread: flag.optional(),
  run: callback<JobSpec['run']>().optional(),
});

function fromSpec(spec: JobSpec): JobDefinition {
  const definition = {
    [SPEC]: spec,
    name: spec.name,
    queue: spec.queue ?? DEFAULT_QUEUE,
    ...(spec.run && { run: spec.run }),
    handle: (run: unknown) => fromSpec({ ...spec, run: checked(callback<JobSpec['run']>(), run, 'handle') }),
  };
  return Object.freeze(definition) as object as JobDefinition;
}

/** Describes a kind of job. Leave out `run` where the job is only enqueued, and add it later with `handle`. */
export function defineJob<Input, Parsed, Result>(
  definition: JobOptions & { input: StandardSchemaV1<Input, Parsed>; run: Handler<Parsed, Result> },
): RunnableJob<Input, Parsed, Result>;
export function defineJob<Input, Parsed, Result = unknown>(
  definition: JobOptions & { input: StandardSchemaV1<Input, Parsed>; run?: undefined },
): JobDefinition<Input, Parsed, Result>;
export function defineJob<Input = unknown, Result = unknown>(
  definition: JobOptions & { input?: undefined; run: Handler<Input, Result> },
): RunnableJob<Input, Input, Result>;
export function defineJob<Input = unknown, Result = unknown>(
  definition: JobOptions & { input?: undefined; run?: undefined },
): JobDefinition<Input, Input, Result>;
export function defineJob(definition: unknown): JobDefinition {
  const { input, timeout, keep, ...rest } = checked(jobOptions, definition, 'defineJob');
  return fromSpec({ ...rest, schema: input, timeoutMs: timeout, keepMs: keep });
}

/** For a call with an argument that is a definition or a name. */
export function specFor(job: unknown, where: string, place = 'first'): JobSpec {
  const spec = typeof job === 'string' ? { name: checked(name, job, where) } : specOf(job);
  if (spec) return spec;
  throw invalidOption(
    where,
    `the ${place} argument must be a job from defineJob, or its name, but got ${describe(job)}.`,
  );
}

/** The options of `value`, if it is a definition. */
export function specOf(value: unknown): JobSpec | undefined {
  return (value as { [SPEC]?: JobSpec } | null | undefined)?.[SPEC];
}
