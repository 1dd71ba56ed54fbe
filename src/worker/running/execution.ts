import { Flow, type FlowAttempt, type FlowServices } from '../../flow/flow.ts';
import type { JobSpec } from '../../job/definition.ts';
import { handlerInput, validated } from '../../job/input.ts';
import { LogLines } from '../../job/logs.ts';
import type { Job } from '../../job/payload.ts';
import { RunSpan } from '../../job/tracing.ts';
import type { Lease } from '../../store/session.ts';
import { describe } from '../../support/describe.ts';
import { formatDuration } from '../../support/duration.ts';
import { FairturnError } from '../../support/errors.ts';
import type { Fields, Level, Logger } from '../../support/logger.ts';
import { suggest } from '../../support/options.ts';
import { Context, type Controls, type Enqueuing } from './context.ts';
import type { Ending, Endings } from './ending.ts';
import { OpenCalls } from './open-calls.ts';
import type { Claimed, Run } from './run.ts';
import type { Snooze } from './snooze.ts';
import type { WorkerConfig } from '../options.ts';

export interface ExecutionHost extends Enqueuing, FlowServices {
  readonly config: WorkerConfig;
  readonly logger: Logger;
  readonly endings: Endings;
  readonly settle: (ending: Ending) => void;
  readonly progress: (lease: Lease, json: string) => Promise<void>;
  /** Throws on a store that has no holds. */
  readonly allowHold: () => void;
  /** Cuts short each attempt whose lease is lost, or whose job is cancelled. */
  readonly checkLeases: () => Promise<void>;
  readonly release: (execution: Execution) => void;
}

/**
 * One job in one slot. Its attempt ends once: when the handler returns, or earlier if something cuts it
 * short. The slot is given back only when the handler returns, since a handler can't be forced to stop,
 * or when it is suspended.
 */
export class Execution implements Claimed, Controls, FlowAttempt {
  readonly lease: Lease;
  job: Job;
  readonly startedAtMs: number;
  ended = false;
  /** Whether its handler has been called. */
  hasBegun = false;
  readonly #host: ExecutionHost;
  #aborter: AbortController | undefined;
  #stopper: AbortController | undefined;
  #span: RunSpan | undefined;
  #lines: LogLines | undefined;
  #reported: string | undefined;
  #cancelTimeout: (() => void) | undefined;
  #snooze: Snooze | undefined;
  #flow: Flow | undefined;
  readonly #openCalls = new OpenCalls();
  #progress: { json: string; sent: Promise<void> } | undefined;
  #lastProgress: Promise<void> | undefined;

  constructor(lease: Lease, job: Job, host: ExecutionHost, nowMs: number) {
    this.lease = lease;
    this.job = job;
    this.startedAtMs = nowMs;
    this.#host = host;
  }

  /** A run that snoozes, as after a 429, says nothing of how long the work takes. */
  get didWork(): boolean {
    return this.hasBegun && !this.#snooze;
  }

  get signal(): AbortSignal {
    this.#aborter ??= new AbortController();
    return this.#aborter.signal;
  }

  get stopSignal(): AbortSignal {
    return (this.#stopper ??= new AbortController()).signal;
  }

  /** So far. */
  get run(): Run {
    const { startedAtMs } = this;
    const ranMs = Math.max(0, this.#host.clock.now() - startedAtMs);
    return { startedAtMs, ranMs, progress: this.#reported, lines: this.#lines };
  }

  get flow(): Flow {
    return (this.#flow ??= new Flow(this, this.#host));
  }

  get isSuspended(): boolean {
    return this.#flow?.suspension !== undefined;
  }

  suspend(): void {
    this.#openCalls.giveUpInnermost();
  }

  fail(error: FairturnError): unknown {
    if (!this.ended) this.cutShort(error, this.#host.endings.failed(this, error));
    return this.signal.reason ?? error;
  }

  checkLease(): Promise<void> {
    return this.#host.checkLeases();
  }

  snooze(snooze: Snooze): void {
    if (snooze.hold) this.#host.allowHold();
    this.#snooze = snooze;
  }

  keepLine(level: Level, message: string, fields: Fields | undefined): void {
    const { config, clock } = this.#host;
    if (this.ended || !(config.jobs.get(this.job.name)?.keepLogs ?? config.keepLogs)) return;
    (this.#lines ??= new LogLines()).write(clock.now(), level, message, fields);
  }

  /** The attempt goes on. */
  tellOfStop(reason: FairturnError): void {
    (this.#stopper ??= new AbortController()).abort(reason);
  }

  /** At most one write is in flight and one is waiting, so a handler may report as often as it likes. */
  progress(json: string): Promise<void> {
    this.#reported = json;
    if (this.#progress) {
      this.#progress.json = json;
      return this.#progress.sent;
    }
    const send = async (): Promise<void> => {
      this.#progress = undefined;
      if (!this.ended) await this.#host.progress(this.lease, waiting.json);
    };
    const waiting = { json, sent: (this.#lastProgress ?? Promise.resolve()).then(send) };
    this.#progress = waiting;
    this.#lastProgress = waiting.sent.catch(() => {});
    return waiting.sent;
  }

  async start(): Promise<void> {
    const { endings } = this.#host;
    const span = (this.#span = new RunSpan(this.job));
    if (this.ended) span.end();
    try {
      const spec = this.#spec();
      if (spec.timeoutMs !== undefined) this.#limitTime(spec.timeoutMs);
      let input = handlerInput(this.job, spec.spread === true);
      if (spec.schema) input = await validated(spec.schema, input, 'The stored input');

      const result = this.ended ? undefined : await span.around(() => this.#callHandler(spec, input));
      if (!this.ended) this.#end(this.#endingWith(result));
    } catch (thrown) {
      if (!this.ended)
        this.#end(endings.failed(this, thrown, !this.hasBegun, this.#flow?.effectsOfDeath(thrown)));
    }
    this.#host.release(this);
  }

  /** Ends the attempt now and aborts the signal. What the handler does afterwards changes nothing. */
  cutShort(reason: FairturnError, ending?: Ending): void {
    this.#end(ending, reason);
    this.#aborter ??= new AbortController();
    this.#aborter.abort(reason);
  }

  #end(ending: Ending | undefined, error = ending?.error): void {
    if (!this.ended) this.#span?.end(error);
    this.ended = true;
    this.#cancelTimeout?.();
    if (ending) this.#host.settle(ending);
  }

  #endingWith(result: unknown): Ending {
    const { endings } = this.#host;
    const flow = this.#flow;
    if (flow?.suspension) return endings.suspended(this, flow.suspension);
    return this.#snooze
      ? endings.snoozed(this, this.#snooze)
      : endings.completed(this, result, flow?.summary());
  }

  #spec(): JobSpec {
    const { jobs } = this.#host.config;
    const spec = jobs.get(this.job.name);
    if (spec) return spec;
    const hint = suggest(this.job.name, [...jobs.keys()]);
    throw new FairturnError(
      'JOB_UNKNOWN',
      `This worker has no job named ${describe(this.job.name)}. ${hint}`.trim(),
    );
  }

  #limitTime(timeoutMs: number): void {
    if (this.ended) return;
    this.#cancelTimeout = this.#host.clock.after(timeoutMs, () => {
      const error = new FairturnError('JOB_TIMEOUT', `The job timed out after ${formatDuration(timeoutMs)}.`);
      error.name = 'TimeoutError';
      this.cutShort(error, this.#host.endings.failed(this, error));
    });
  }

  #callHandler({ run }: JobSpec, input: unknown): unknown {
    const { middleware } = this.#host.config;
    this.hasBegun = true;
    const job = new Context(this.job, this, this.#host);
    const from = (index: number): unknown => {
      const layer = middleware[index];
      if (layer) return layer({ job, input }, async () => from(index + 1));
      return this.isSuspended ? undefined : this.#handled(() => run?.(input, job));
    };
    return middleware.length > 0 ? this.#openCalls.follow(() => from(0)) : from(0);
  }

  /** What the handler gives, once its flow has had its say. */
  async #handled(handler: () => unknown): Promise<unknown> {
    let result: unknown;
    try {
      result = await this.#openCalls.follow(handler);
    } catch (error) {
      if (this.#flow && !this.isSuspended) await this.#flow.leave();
      throw error;
    }
    if (this.#flow && !this.isSuspended) await this.#flow.returned();
    return result;
  }
}
