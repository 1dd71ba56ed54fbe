// Every call to SQS passes through here, for its time limit, its retries and its error.
import { once, setMaxListeners } from 'node:events';
import type { BatchResultErrorEntry, SQS, SQSClient } from '@aws-sdk/client-sqs';
import { systemClock } from '../../support/clock.ts';
import { describe } from '../../support/describe.ts';
import { formatDuration } from '../../support/duration.ts';
import { type FairturnError, StoreError } from '../../support/errors.ts';
import { deferred, retryDelayMs, sleep } from '../../support/waiting.ts';
import { setDeadline } from '../patience.ts';
import { EntryError, explained, explainedEntry, isTransient } from './failures.ts';
import { Lanes } from './lanes.ts';
import type { Target } from './target.ts';

export type Sdk = typeof import('@aws-sdk/client-sqs');

type Action =
  | 'ChangeMessageVisibilityBatch'
  | 'CreateQueue'
  | 'DeleteMessageBatch'
  | 'GetQueueAttributes'
  | 'GetQueueUrl'
  | 'ListQueues'
  | 'PurgeQueue'
  | 'ReceiveMessage'
  | 'SendMessageBatch';
type BatchAction = Extract<Action, `${string}Batch`>;
type Input<Name extends Action> = InstanceType<Sdk[`${Name}Command`]>['input'];
type Output<Name extends Action> = Parameters<SQS[Uncapitalize<Name>]>[2] extends (
  error: never,
  data?: infer Data,
) => void
  ? Data
  : never;
type BatchEntry<Name extends BatchAction> = Omit<NonNullable<Input<Name>['Entries']>[number], 'Id'>;

export interface ApiOptions {
  readonly sdk: Sdk;
  readonly client: SQSClient;
  readonly target: Target;
  readonly timeoutMs: number;
  /** A worker gives up early and reports an outage. A client tries until its time is up. */
  readonly tries: number;
}

/** A try with less time than this would only turn a clear failure into a doubtful one. */
const SHORTEST_TRY_MS = 200;

export class Api {
  readonly target: Target;
  readonly #options: ApiOptions;
  readonly #closing = new AbortController();
  readonly #lanes = new Lanes();

  constructor(options: ApiOptions) {
    this.target = options.target;
    this.#options = options;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Aborts when `close` is called. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  /** The region that calls go to, which the URL may leave to the SDK or to a client that was passed in. */
  async region(): Promise<string | undefined> {
    try {
      return await this.#options.client.config.region();
    } catch {
      // The call that follows says what is wrong.
      return undefined;
    }
  }

  call<Name extends Action>(action: Name, input: Input<Name>): Promise<Output<Name>> {
    const waitMs = 'WaitTimeSeconds' in input ? (input.WaitTimeSeconds ?? 0) * 1000 : 0;
    const call = (): Promise<Output<Name>> =>
      this.#persist((leftMs) => this.#send(action, input, leftMs + waitMs));
    // A queue has one receive open at most, and idle ones would fill every lane.
    return action === 'ReceiveMessage' ? call() : this.#lanes.run(call);
  }

  /** One batch, sent again with the entries that failed for a transient reason. Gives each entry's error, if any. */
  async batch<Name extends BatchAction>(
    action: Name,
    QueueUrl: string,
    entries: readonly BatchEntry<Name>[],
  ): Promise<(FairturnError | undefined)[]> {
    const errors: (FairturnError | undefined)[] = entries.map(() => undefined);
    let Entries = entries.map((entry, index) => ({ ...entry, Id: String(index) }));
    const attempt = async (leftMs: number): Promise<void> => {
      const reply = await this.#send(action, { QueueUrl, Entries } as Input<Name>, leftMs);
      const transient = new Map<string | undefined, StoreError>();
      for (const failed of (reply as { Failed?: BatchResultErrorEntry[] }).Failed ?? []) {
        const error = explainedEntry(failed, this.#subject(QueueUrl));
        if (error instanceof EntryError) errors[Number(failed.Id)] = error;
        else transient.set(failed.Id, error);
      }
      Entries = Entries.filter(({ Id }) => transient.has(Id));
      const [error] = transient.values();
      if (error) throw error;
    };
    try {
      await this.#lanes.run(() => this.#persist(attempt));
    } catch (error) {
      for (const { Id } of Entries) errors[Number(Id)] = error as FairturnError;
    }
    return errors;
  }

  /** Calls in flight, and later ones, reject with `reason`. */
  close(reason: FairturnError): void {
    this.#closing.abort(reason);
  }

  async #persist<T>(attempt: (leftMs: number) => Promise<T>): Promise<T> {
    const { timeoutMs, tries } = this.#options;
    const endsAtMs = performance.now() + timeoutMs;
    const hasTimeAfter = (ms: number): boolean => performance.now() + ms + SHORTEST_TRY_MS < endsAtMs;
    let inDoubt: unknown;
    for (let failures = 1; ; failures++) {
      try {
        return await attempt(endsAtMs - performance.now());
      } catch (error) {
        this.signal.throwIfAborted();
        // However later tries fail, this one may have gone through.
        if (error instanceof StoreError && error.maybeApplied) inDoubt = error;
        const restMs = retryDelayMs(failures);
        if (!isTransient(error) || failures >= tries || !hasTimeAfter(restMs)) throw inDoubt ?? error;
        await sleep(restMs, this.signal);
        // A blocked event loop makes the rest longer.
        if (!hasTimeAfter(0)) throw inDoubt ?? error;
      }
    }
  }

  async #send<Name extends Action>(action: Name, input: Input<Name>, limitMs: number): Promise<Output<Name>> {
    const { sdk, client } = this.#options;
    const request = new AbortController();
    const abort = (): void => request.abort();
    const aborted = once(request.signal, 'abort');
    const overdue = deferred();
    // Messages use up their leases while the event loop is blocked, so a receive gets no time back for that.
    const cancel =
      action === 'ReceiveMessage'
        ? systemClock.after(limitMs, overdue.resolve)
        : setDeadline(limitMs, overdue.resolve);
    this.signal.addEventListener('abort', abort);
    try {
      this.signal.throwIfAborted();
      const Command = sdk[`${action}Command`] as new (input: unknown) => Parameters<SQSClient['send']>[0];
      const reply = client.send(new Command(input), { abortSignal: request.signal });
      // The SDK's own signal doesn't reach its search for credentials, so the wait is limited from outside.
      const output = await Promise.race([reply, aborted, overdue.promise]);
      this.signal.throwIfAborted();
      if (output) return output as Output<Name>;
      abort();
      throw new Error(`no answer in ${formatDuration(limitMs)}`);
    } catch (error) {
      const { QueueName, QueueUrl } = input as { QueueName?: string; QueueUrl?: string };
      throw explained(error, this.#subject(QueueName ?? QueueUrl));
    } finally {
      cancel();
      this.signal.removeEventListener('abort', abort);
    }
  }

  #subject(queue: string | undefined): string {
    const { url } = this.target;
    return queue === undefined ? url : `SQS queue ${describe(queue.split('/').at(-1))} at ${url}`;
  }
}
