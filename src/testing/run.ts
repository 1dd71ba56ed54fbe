import type { Client } from '../client/client.ts';
import { type JobSpec, specOf } from '../job/definition.ts';
import { type EnqueueOptions, enqueueOptions } from '../job/enqueue-options.ts';
import { newJob } from '../job/new-job.ts';
import { edited, type Job, readJob } from '../job/payload.ts';
import type { Journals } from '../store/journals.ts';
import { need } from '../store/store.ts';
import { forkOfThisContext } from '../support/async-context.ts';
import { describe } from '../support/describe.ts';
import { FairturnError } from '../support/errors.ts';
import { checked, invalidOption, options, wholeNumber } from '../support/options.ts';
import { deferred } from '../support/waiting.ts';
import { type Ending, Endings } from '../worker/running/ending.ts';
import { Events } from '../worker/events.ts';
import { Execution } from '../worker/running/execution.ts';
import { type WorkOptions, workerConfig } from '../worker/options.ts';

export interface RunOptions extends Pick<EnqueueOptions, 'queue' | 'priority' | 'tenant' | 'meta'> {
  /** What the handler sees as `job.attempt`. Default 1. */
  attempt?: number | undefined;
}

const { queue, priority, tenant, meta } = enqueueOptions.shape;
const runOptions = options({ queue, priority, tenant, meta, attempt: wholeNumber(1).default(1) });

interface RunRequest {
  readonly job: unknown;
  readonly input: unknown;
  readonly options: unknown;
  readonly worker: Partial<WorkOptions>;
}

/** A definition without a handler stands for the worker's job of that name. */
function runnableOf({ job, worker }: RunRequest): unknown {
  const spec = specOf(job);
  if (!spec)
    throw invalidOption('run', `the first argument must be a job from defineJob, but got ${describe(job)}.`);
  const runnable = spec.run ? job : worker.jobs?.find(({ name }) => name === spec.name);
  if (runnable) return runnable;
  throw invalidOption(
    'run',
    `the job ${describe(spec.name)} has no handler. Pass job.handle(run), or list that in worker.jobs.`,
  );
}

/** Steps are called and forgotten. A job that is not stored has no way to resume. */
function unstored(journals: Journals, what: string): Journals {
  if (what === 'job.step') return { ...journals, commit: async (commits) => commits.map(() => true) };
  throw new FairturnError(
    'FLOW_INVALID',
    `run calls a handler once, so it can't go past ${what}. Enqueue the job, and call drain.`,
  );
}

/** One attempt, by the code that a worker uses. The job is never stored, so no other can get in its way. */
export async function runOnce(client: Client, request: RunRequest): Promise<unknown> {
  const { core } = client;
  const runnable = runnableOf(request);
  const spec = specOf(runnable) as JobSpec;
  const where = `run ${spec.name}`;
  const { attempt, ...given } = checked(runOptions, request.options ?? {}, where);
  const nowMs = core.clock.now();
  const { payload } = newJob({ spec, input: request.input, options: given, where }, nowMs, core.maxJobBytes);
  const job = edited(readJob(payload) as Job, { retry_count: attempt > 1 ? String(attempt - 2) : undefined });

  const config = workerConfig({ jobs: [runnable], middleware: request.worker.middleware });
  const ended = deferred<Ending>();
  const lease = { key: job.id, token: '', queue: job.queue, payload: job.payload };
  const journals = need(await core.ready(), 'journals', where);
  const host = {
    ...core,
    config,
    endings: new Endings({ ...core, config, events: new Events(core.logger) }),
    enqueue: (next: unknown, input: unknown, nextOptions?: EnqueueOptions) =>
      client.enqueue(next as string, input, nextOptions),
    enqueueMany: (next: unknown, items: unknown, nextOptions?: EnqueueOptions) =>
      client.enqueueMany(next as string, items as [], nextOptions),
    settle: ended.resolve,
    progress: async () => {},
    allowHold: () => {},
    checkLeases: async () => {},
    makeChildren: async () => {},
    journalsFor: (what: string) => unstored(journals, what),
    release: () => {},
  };
  void forkOfThisContext()(() => new Execution(lease, job, host, nowMs).start());
  const { error, result } = await ended.promise;
  if (error) throw error;
  return result;
}
