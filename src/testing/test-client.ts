import type * as z from 'zod';
import type { Client } from '../client/client.ts';
import { type ConnectOptions, connectWithClock } from '../client/connect.ts';
import type { JobDefinition } from '../job/definition.ts';
import { enqueueOptions } from '../job/enqueue-options.ts';
import type { JobInfo } from '../job/info.ts';
import type { Duration } from '../support/duration.ts';
import { defaultLogger } from '../support/logger.ts';
import { checked, duration, options, rule } from '../support/options.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import type { WorkOptions } from '../worker/options.ts';
import { assertEnqueued, findEnqueued, type JobMatch } from './assertions.ts';
import { TestWorkers } from './test-workers.ts';
import type { DrainOptions, JobRun } from './drain.ts';
import { type RunOptions, runOnce } from './run.ts';
import { takingTransactions } from './transactions.ts';

export interface TestClientOptions
  extends Pick<ConnectOptions, 'queues' | 'middleware' | 'logger' | 'maxJobBytes' | 'deadSet'> {
  /** Where the clock starts. Default: the real time. */
  now?: Date | undefined;
  /** What the application passes to `work`. Nothing runs until the test asks, and `concurrency` defaults to 1. */
  worker?: WorkOptions | undefined;
}

type JobOrName<Input> = JobDefinition<Input, unknown, unknown> | string;

/** A real client on an empty store in memory, whose clock stands still until the test moves it. */
export interface TestClient extends Client {
  /** The time on this client's clock. */
  now(): Date;
  /** Moves the clock. Jobs become due, schedules tick and timeouts fire, but only a worker from `work` runs any. */
  advance(time: Duration): Promise<void>;
  /** Calls the handler as a worker would, once, and gives what it returns or throws. The job is not stored, so it can't wait. */
  run<Input, Result>(
    job: JobDefinition<Input, unknown, Result>,
    ...rest: undefined extends Input
      ? [input?: NoInfer<Input>, options?: RunOptions]
      : [input: NoInfer<Input>, options?: RunOptions]
  ): Promise<Result>;
  /** Runs the one job that a worker would take next. `undefined` if none completed, failed or was suspended. */
  runNext(options?: Omit<DrainOptions, 'for' | 'concurrency'>): Promise<JobRun | undefined>;
  /** Runs jobs, with their children and those that they enqueue, until none can start. Gives the attempts in the order they ended. */
  drain(options?: DrainOptions): Promise<JobRun[]>;
  /** The waiting jobs, each queue's in run order, and then the scheduled and the blocked ones. */
  enqueued<Input = unknown>(job?: JobOrName<Input>, match?: JobMatch<NoInfer<Input>>): Promise<JobInfo[]>;
  /** Rejects unless a waiting, scheduled or blocked job matches, or with `count`, unless exactly that many do. */
  assertEnqueued<Input = unknown>(
    job: JobOrName<Input>,
    match?: JobMatch<NoInfer<Input>> & { count?: number },
  ): Promise<void>;
  assertNotEnqueued<Input = unknown>(job: JobOrName<Input>, match?: JobMatch<NoInfer<Input>>): Promise<void>;
}

/** `connect` and `work` check these. */
const passedOn = <T>(): z.ZodOptional<z.ZodType<T>> => rule<T>('', () => true).optional();

const testClientOptions = options({
  now: enqueueOptions.shape.at,
  worker: rule<WorkOptions>(
    'an object of options for work',
    (value) => typeof value === 'object' && value !== null,
  ).optional(),
  queues: passedOn<ConnectOptions['queues']>(),
  middleware: passedOn<ConnectOptions['middleware']>(),
  logger: passedOn<ConnectOptions['logger']>(),
  maxJobBytes: passedOn<ConnectOptions['maxJobBytes']>(),
  deadSet: passedOn<ConnectOptions['deadSet']>(),
});

const warningsOnly = { ...defaultLogger, info: (): void => {} };

export async function createTestClient(given: TestClientOptions = {}): Promise<TestClient> {
  const {
    now,
    worker,
    logger = warningsOnly,
    ...rest
  } = checked(testClientOptions, given, 'createTestClient');
  const clock = new VirtualClock(now?.getTime() ?? Date.now());
  const client = await connectWithClock(
    { ...rest, logger, url: 'sqlite::memory:' },
    clock,
    takingTransactions,
  );
  const workers = new TestWorkers(client, clock, worker ?? {});
  // This checks the worker's options, and starts its schedules from now.
  if (worker) {
    await workers.advance(0).catch(async (error: unknown) => {
      await client.close();
      throw error;
    });
  }

  const kit: Omit<TestClient, Exclude<keyof Client, 'work'>> = {
    work: (workOptions) => workers.start(workOptions),
    now: () => new Date(clock.now()),
    advance: async (time) => workers.advance(checked(duration(), time, 'advance')),
    run: (job, ...[input, runOptions]) =>
      runOnce(client, { job, input, options: runOptions, worker: worker ?? {} }) as Promise<never>,
    runNext: (drainOptions) => workers.runNext(drainOptions),
    drain: (drainOptions) => workers.drain(drainOptions),
    enqueued: (job, match) => findEnqueued(client, job, match),
    assertEnqueued: (job, match) => assertEnqueued(client, 'assertEnqueued', job, match),
    assertNotEnqueued: (job, match) => assertEnqueued(client, 'assertNotEnqueued', job, match),
  };
  return Object.assign(client, kit);
}
