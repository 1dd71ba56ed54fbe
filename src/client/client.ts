import type { EnqueueArguments, EnqueueItem, JobDefinition } from '../job/definition.ts';
import { type EnqueueOptions, key, name as queueName } from '../job/enqueue-options.ts';
import type { SettingsChange, WorkerInfo } from '../store/inspection.ts';
import { need, type Store } from '../store/store.ts';
import { describe } from '../support/describe.ts';
import { closedError } from '../support/errors.ts';
import { checked, firstOptionIn, refuseOptions, text } from '../support/options.ts';
import { type WorkerConfig, type WorkOptions, workerConfig } from '../worker/options.ts';
import type { CheckedSchedules, ScheduleList } from '../worker/schedules/schedule.ts';
import type { Worker } from '../worker/worker.ts';
import { type BulkQuery, deleteJobs, retryJobs } from './bulk.ts';
import type { Core } from './core.ts';
import type { EnqueueMiddleware } from './enqueue-middleware.ts';
import { Enqueuer } from './enqueuer.ts';
import { findJob } from './find-job.ts';
import { type HistoryBucket, type HistoryQuery, readHistory } from './history.ts';
import { JobHandle } from './job-handle.ts';
import { type JobPage, type JobQuery, listJobs } from './listing.ts';
import { QueueHandle, type QueueStats, statsOf } from './queue-handle.ts';
import { configureQueue, rubyReaders } from './queue-settings.ts';
import { checkQueues } from './refusals.ts';
import { checkSchedules, ScheduleHandle } from './schedule-handle.ts';
import { listSchedules, type ScheduleInfo, type ScheduleQuery } from './schedules.ts';
import { Watches } from './watches.ts';

/** @internal */
export interface ClientConfig extends Omit<Core, 'ready' | 'watches'> {
  readonly queues: ReadonlyMap<string, SettingsChange>;
  readonly middleware: readonly EnqueueMiddleware[];
}

const jobId = text(256);

/** A connection to a store, from `connect`. */
export class Client implements AsyncDisposable {
  /** The store's resolved URL, with an absolute path and no password. */
  readonly url: string;
  /** @internal For the dashboard, the CLI and the testing kit. */
  readonly core: Core;
  readonly #store: Store;
  readonly #queueSettings: ClientConfig['queues'];
  readonly #enqueuer: Enqueuer;
  readonly #workers = new Set<Worker>();
  /** Loaded on demand, so that a process which only enqueues starts sooner. */
  #workerCode: Promise<{ Worker: typeof Worker }> | undefined;
  readonly #enqueues = new Set<Promise<unknown>>();
  #configured: Promise<Store> | undefined;
  #closing: Promise<void> | undefined;
  #closed = false;

  /** @internal */
  constructor(store: Store, { queues, middleware, ...shared }: ClientConfig) {
    this.url = store.url;
    const ready = (): Promise<Store> => this.#ready();
    this.core = { ...shared, ready, watches: new Watches(ready) };
    this.#store = store;
    this.#queueSettings = queues;
    this.#enqueuer = new Enqueuer(this.core, store, middleware);
  }

  /** Resolves to the job's id once it is in the store. */
  enqueue<Input = unknown>(
    job: JobDefinition<Input, unknown, unknown> | string,
    ...[input, options]: EnqueueArguments<NoInfer<Input>>
  ): Promise<string> {
    return this.#track(this.#enqueuer.one(job, input, options));
  }

  /** Resolves to the ids, in order. `options` are for every item, whose own win. All are checked before any is stored. */
  enqueueMany<Input = unknown>(
    job: JobDefinition<Input, unknown, unknown> | string,
    items: readonly EnqueueItem<NoInfer<Input>>[],
    options?: EnqueueOptions,
  ): Promise<string[]> {
    return this.#track(this.#enqueuer.many(job, items, options));
  }

  async queues(): Promise<QueueStats[]> {
    refuseOptions('queues', arguments[0]);
    const { queues } = await this.#ready();
    const states = await queues.states((await queues.names()).toSorted());
    return states.map((state) => statsOf(state, this.core.clock.now()));
  }

  queue(name: string): QueueHandle {
    refuseOptions('queue', arguments[1]);
    return new QueueHandle(this.core, checked(queueName, name, 'queue'));
  }

  /** Pass the job's definition to give its input and result their types. */
  job<Result = unknown, Input = unknown>(
    id: string,
    _definition?: JobDefinition<Input, unknown, Result>,
  ): JobHandle<Result, Input> {
    return new JobHandle(this.core, checked(jobId, id, 'job'));
  }

  /** The id of the job that holds a unique key, which is the id that a duplicate would get. */
  findJob(
    job: JobDefinition | string,
    options: { unique: string; tenant?: string | undefined },
  ): Promise<string | undefined> {
    return findJob(this.core, job, options);
  }

  jobs(query: JobQuery): Promise<JobPage> {
    return listJobs(this.core.ready, query);
  }

  /** How many jobs ended and how long they took, oldest first. A bucket in which none ended is left out. */
  history(query: HistoryQuery = {}): Promise<HistoryBucket[]> {
    return readHistory(this.core, query);
  }

  /** Makes every matching scheduled, retrying or dead job wait now, and says how many. */
  retryJobs(query: BulkQuery): Promise<number> {
    return retryJobs(this.core, query);
  }

  /** Removes every matching scheduled, retrying or dead job, and says how many. */
  deleteJobs(query: BulkQuery): Promise<number> {
    return deleteJobs(this.core, query);
  }

  /** The live workers of every process, Ruby's too. */
  async workers(): Promise<WorkerInfo[]> {
    refuseOptions('workers', arguments[0]);
    return [...(await need(await this.#ready(), 'roster', 'listing workers').list())];
  }

  /** A recurring job that is kept in the store, and not in a worker's options. */
  schedule(name: string): ScheduleHandle {
    refuseOptions('schedule', arguments[1]);
    return new ScheduleHandle(this.core, checked(key, name, 'schedule'));
  }

  /** The recurring jobs of both kinds: all of them, soonest first, or with any option in the order of their keys. */
  schedules(query?: ScheduleQuery): Promise<ScheduleInfo[]> {
    return listSchedules(this.core, query);
  }

  /** Starts a worker in this process. If the store is down, the worker says so once and keeps trying. */
  async work<List extends ScheduleList>(
    options: Omit<WorkOptions, 'schedules'> & { schedules?: CheckedSchedules<List> | undefined },
  ): Promise<Worker> {
    const config = workerConfig(options);
    await checkSchedules(this.#store, config.schedules, this.core.maxJobBytes);
    if (this.#closing) throw closedError();
    const { Worker } = await (this.#workerCode ??= import('../worker/worker.ts'));
    const worker = new Worker(config, {
      ...this.core,
      store: this.#store,
      enqueue: (job, input, jobOptions) => this.#track(this.#enqueuer.one(job, input, jobOptions)),
      enqueueMany: (job, items, jobOptions) => this.#track(this.#enqueuer.many(job, items, jobOptions)),
      makeChildren: this.#enqueuer.children,
      prepare: () => this.#prepareFor(config),
    });
    this.#workers.add(worker);
    void worker.stopped.then(() => this.#workers.delete(worker));
    await worker.start();
    return worker;
  }

  /** Stops this client's workers, waits for enqueues in flight, and disconnects. */
  close(): Promise<void> {
    // To refuse, as other methods do, would leave the process running.
    if (firstOptionIn(arguments[0]) !== undefined)
      this.core.logger.warn({}, 'close takes no options, and ignores them. To stop sooner, use worker.stop.');
    this.#closing ??= this.#close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    // A worker whose code is still loading is to be stopped too.
    await Promise.allSettled([this.#workerCode]);
    await Promise.all([...this.#workers].map((worker) => worker.stop()));
    await Promise.allSettled(this.#enqueues);
    this.#closed = true;
    this.core.watches.close(closedError());
    // Any that began during that wait.
    await Promise.allSettled(this.#enqueues);
    await this.#store.close();
  }

  #track<T>(enqueue: Promise<T>): Promise<T> {
    // The caller gets the derived promise, so that a rejection which it ignores is still reported by Node.
    const tracked = enqueue.finally(() => this.#enqueues.delete(enqueue));
    this.#enqueues.add(enqueue);
    return tracked;
  }

  #ready(): Promise<Store> {
    if (this.#closed) return Promise.reject(closedError());
    this.#configured ??= this.#configure().catch((error: unknown) => {
      this.#configured = undefined;
      throw error;
    });
    return this.#configured;
  }

  async #configure(): Promise<Store> {
    for (const [queue, change] of this.#queueSettings)
      await configureQueue(this.#store, queue, change, false);
    return this.#store;
  }

  async #prepareFor({ queues, schedules }: WorkerConfig): Promise<void> {
    const store = await this.#ready();
    await checkQueues(
      store.queues,
      schedules.map((schedule) => schedule.jobFor(0, 0, Infinity)),
    );
    const workers = (await store.roster?.list()) ?? [];
    const shared = queues
      .filter(({ name }) => rubyReaders(workers, name).length > 0)
      .map(({ name }) => describe(name));
    if (shared.length === 0) return;
    this.core.logger.warn(
      {},
      `Ruby Sidekiq also reads ${shared.join(', ')}. Each side fails, and retries later, the jobs that it doesn't ` +
        'know, so define every job of a shared queue on both sides, or give each side its own queues.',
    );
  }
}
