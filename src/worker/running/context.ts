import type { Flow } from '../../flow/flow.ts';
import type { JobContext } from '../../job/definition.ts';
import { copyOfOptions, type EnqueueOptions } from '../../job/enqueue-options.ts';
import { DEEPEST_JOB, exactJson } from '../../job/json.ts';
import { waitsSinceMs } from '../../job/lineage.ts';
import { type Job, metaOf } from '../../job/payload.ts';
import { fieldText } from '../../job/payload-editor.ts';
import { type Fields, type JobLogger, type Level, type Logger, withFields } from '../../support/logger.ts';
import { type Snooze, snoozeOf } from './snooze.ts';

/** What a handler borrows from the client. */
export interface Enqueuing {
  readonly enqueue: (job: unknown, input: unknown, options?: EnqueueOptions) => Promise<string>;
  readonly enqueueMany: (job: unknown, items: unknown, options?: EnqueueOptions) => Promise<string[]>;
}

type Services = Enqueuing & { readonly logger: Logger };

/** What a handler can do to its own run. */
export interface Controls {
  readonly signal: AbortSignal;
  readonly stopSignal: AbortSignal;
  readonly flow: Flow;
  readonly isSuspended: boolean;
  snooze(snooze: Snooze): void;
  progress(json: string): Promise<void>;
  keepLine(level: Level, message: string, fields: Fields | undefined): void;
}

const PROGRESS_LIMITS = { bytes: 64 * 1024, depth: DEEPEST_JOB };
const NO_META = Object.freeze({});
const OWN_KEY =
  'The job enqueued a duplicate of itself, so nothing was stored: it still holds its unique key. ' +
  "To run again, return job.snooze('1m'), use another key, or enqueue with only unique and onDuplicate: 'replace'.";

/** Whatever costs an allocation is a getter, because most handlers use little of it. */
export class Context implements JobContext {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly priority: number;
  readonly tenant: string | undefined;
  readonly attempt: number;
  readonly #job: Job;
  readonly #controls: Controls;
  readonly #services: Services;

  constructor(job: Job, controls: Controls, services: Services) {
    this.id = job.id;
    this.name = job.name;
    this.queue = job.queue;
    this.priority = job.priority;
    this.tenant = job.tenant;
    this.attempt = job.failures + 1;
    this.#job = job;
    this.#controls = controls;
    this.#services = services;
  }

  /** For middleware of our own. `enqueuedAt` would count the time that a parent waited for its children. */
  static waitsSinceMs(context: JobContext): number | undefined {
    return waitsSinceMs((context as Context).#job);
  }

  get signal(): AbortSignal {
    return this.#controls.signal;
  }

  get stopSignal(): AbortSignal {
    return this.#controls.stopSignal;
  }

  get enqueuedAt(): Date | undefined {
    const { enqueuedAtMs } = this.#job;
    return enqueuedAtMs === undefined ? undefined : new Date(enqueuedAtMs);
  }

  get log(): JobLogger {
    const bound = { id: this.id, job: this.name, queue: this.queue };
    return withFields(this.#services.logger, bound, (...line) => this.#controls.keepLine(...line));
  }

  get rawArgs(): string {
    return fieldText(this.#job.payload, 'args') ?? '[]';
  }

  get meta(): JobContext['meta'] {
    return metaOf(this.#job) ?? NO_META;
  }

  get enqueue(): JobContext['enqueue'] {
    return async (job, ...[input, given]) => {
      const id = await this.#services.enqueue(job, input, this.#inheriting(given, 'job.enqueue'));
      if (id === this.id) this.log.warn(OWN_KEY);
      return id;
    };
  }

  get enqueueMany(): JobContext['enqueueMany'] {
    return async (job, items, given) => {
      const ids = await this.#services.enqueueMany(job, items, this.#inheriting(given, 'job.enqueueMany'));
      if (ids.includes(this.id)) this.log.warn(OWN_KEY);
      return ids;
    };
  }

  get progress(): JobContext['progress'] {
    return (value) => this.#controls.progress(exactJson(value, 'progress', PROGRESS_LIMITS));
  }

  get snooze(): JobContext['snooze'] {
    return (until, options) => {
      this.#controls.snooze(snoozeOf(until, options));
    };
  }

  get step(): JobContext['step'] {
    return (name, fn) => this.#controls.flow.step(name, fn) as Promise<never>;
  }

  get child(): JobContext['child'] {
    return (name, job, ...[input, options]) =>
      this.#controls.flow.child(name, job, input, options) as Promise<never>;
  }

  get children(): JobContext['children'] {
    return (name: unknown, job: unknown, items: unknown, options?: unknown) =>
      this.#controls.flow.children(name, job, items, options) as Promise<never>;
  }

  get sleep(): JobContext['sleep'] {
    return (name, until) => this.#controls.flow.sleep(name, until);
  }

  get suspended(): boolean {
    return this.#controls.isSuspended;
  }

  #inheriting(given: unknown, where: string): EnqueueOptions {
    const options = copyOfOptions(given, where);
    return { ...options, tenant: options.tenant ?? this.tenant };
  }
}
