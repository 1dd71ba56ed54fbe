// One queue as one worker sees it: what to ask for, what it holds, and how each ending is carried out.
import type { Message } from '@aws-sdk/client-sqs';
import type { Destination } from '../../job/destination.ts';
import type { Supply } from '../../scheduling/walk.ts';
import { describe } from '../../support/describe.ts';
import type { StoreContext } from '../store.ts';
import type { Api } from './api.ts';
import { DeadLetters, type QueueFacts } from './dead-letters.ts';
import { Deleter } from './deleter.ts';
import type { Directory } from './directory.ts';
import { EntryError } from './failures.ts';
import { Holdings } from './holdings.ts';
import { LIMITS } from './limits.ts';
import { toPayload } from './message.ts';
import { Poller } from './poller.ts';
import { type Hiding, hide, type Receipt, remove, secondsLeft } from './receipts.ts';

export interface ConsumerHost extends StoreContext {
  readonly api: Api;
  readonly directory: Directory;
  readonly queue: QueueFacts;
  readonly fifo: boolean;
  readonly defaultJob: string | undefined;
  readonly leaseSeconds: number;
  readonly longestWaitSeconds: number;
  readonly wake: () => void;
}

export interface Outcome {
  readonly receipt: Receipt;
  readonly destination: Destination;
}

/** Giving a message back costs it an attempt, so one that can't start is kept this long first. */
const LONGEST_UNSTARTED_MS = 60_000;
/** How long after a FIFO job's retry is due its queue is still read one message at a time. */
const CAUTION_MS = 60_000;

export class Consumer {
  readonly holdings = new Holdings();
  readonly poller: Poller;
  readonly #host: ConsumerHost;
  readonly #deleter: Deleter;
  readonly #deadLetters: DeadLetters;
  /** When the latest jobs ended. */
  readonly #endings: number[] = [];
  readonly #releases = new Set<Promise<unknown>>();
  #singlyUntilMs = 0;
  #isWindingDown = false;

  constructor(host: ConsumerHost) {
    const { api, queue, wake, warn } = host;
    this.#host = host;
    this.#deleter = new Deleter(api, queue.url, warn);
    this.#deadLetters = new DeadLetters(host);
    this.poller = new Poller({
      ...host,
      url: queue.url,
      received: (messages) => this.#receive(messages),
      ended: wake,
    });
  }

  /** Why the work that goes on in the background is failing, if it is. */
  get failure(): unknown {
    return this.#deleter.failure ?? this.poller.failure;
  }

  supply(): Supply {
    const { holdings, poller } = this;
    holdings.dropLapsed();
    const count = holdings.ready().length;
    if (poller.expectsMore(count) && holdings.unstarted.length - count < LIMITS.batch)
      return { count, end: 'unready' };
    // `empty` starts the strategy's delay, so SQS must have said it, and not for a group that this worker blocks.
    const isEmpty = poller.foundEmpty && !(this.#host.fifo && holdings.size > 0);
    return { count, end: isEmpty ? 'empty' : 'held' };
  }

  /** Asks for enough to fill `freeSlots`, and for what the queue's recent pace would start in half a second. */
  refill(freeSlots: number, { end }: Supply): void {
    const { holdings, poller } = this;
    if (holdings.ready().length > 0) return;
    const nowMs = performance.now();
    const ahead = Math.floor(this.#endings.filter((atMs) => nowMs - atMs < 1000).length / 2);
    if (freeSlots === 0 && ahead < LIMITS.batch) return;
    const room = nowMs < this.#singlyUntilMs ? 1 : LIMITS.batch - holdings.unstarted.length;
    if (room > 0) poller.open(Math.min(freeSlots + ahead, room), end === 'unready');
  }

  /** Gives the receipts that SQS no longer honours. If it throws, it can be called again with the same outcomes. */
  async settle(outcomes: readonly Outcome[]): Promise<Receipt[]> {
    const { api, queue, fifo } = this.#host;
    const deletes: Receipt[] = [];
    const hidings: Hiding[] = [];
    const open = outcomes.filter(({ receipt }) => !receipt.isSettled);
    const fates = await Promise.allSettled(open.map((outcome) => this.#fateOf(outcome)));
    for (const [index, { receipt, destination }] of open.entries()) {
      const fate = fates[index];
      if (fate?.status !== 'fulfilled') throw fate?.reason;
      if (fate.value !== 'delete') hidings.push({ receipt, seconds: fate.value });
      // A FIFO group goes on only once its delete is confirmed.
      else if (fifo || this.#isWindingDown || destination.to !== 'gone') deletes.push(receipt);
      else this.#deleter.add(this.#ended(receipt));
    }

    const failures = await Promise.all([remove(api, queue.url, deletes), hide(api, queue.url, hidings)]);
    const errors = failures.flat();
    const lost: Receipt[] = [];
    for (const [index, receipt] of [...deletes, ...hidings.map((hiding) => hiding.receipt)].entries()) {
      const error = errors[index];
      if (error && !(error instanceof EntryError)) continue;
      const isHidden = index >= deletes.length;
      if (error) lost.push(receipt);
      if (error || isHidden) this.#release(this.holdings.evictFollowers(receipt));
      if (fifo || hidings[index - deletes.length]?.seconds === 0) this.poller.doubtEmpty();
      this.#ended(receipt);
    }
    const outage = errors.find((error) => error && !(error instanceof EntryError));
    if (outage) throw outage;
    return lost;
  }

  /** Extends the leases that are half over, of `running` jobs and of unstarted ones. Gives those that are lost. */
  async renew(running: readonly Receipt[]): Promise<Receipt[]> {
    const { api, queue, leaseSeconds } = this.#host;
    const nowMs = performance.now();
    this.holdings.dropLapsed();
    this.#release(this.holdings.evict(({ receivedAtMs }) => nowMs - receivedAtMs > LONGEST_UNSTARTED_MS));
    const due = [...running, ...this.holdings.unstarted].filter(
      ({ visibleAtMs }) => visibleAtMs - nowMs < leaseSeconds * 500,
    );
    const lost = due.filter((receipt) => secondsLeft(receipt) === 0);
    const receipts = due.filter((receipt) => !lost.includes(receipt));
    const renewal = hide(
      api,
      queue.url,
      receipts.map((receipt) => ({ receipt, seconds: leaseSeconds })),
    );
    for (const receipt of receipts) receipt.renewal = renewal;

    const errors = await renewal;
    for (const [index, receipt] of receipts.entries()) {
      if (errors[index] instanceof EntryError) lost.push(receipt);
      else if (!errors[index]) receipt.visibleAtMs = nowMs + leaseSeconds * 1000;
    }
    const outage = errors.find((error) => error && !(error instanceof EntryError));
    if (outage && lost.length === 0) throw outage;
    // A job that ended while the call was out has lost nothing.
    for (const receipt of lost)
      if (this.holdings.started.has(receipt)) this.#release(this.holdings.evictFollowers(receipt));
    this.holdings.evict((receipt) => lost.includes(receipt));
    return lost;
  }

  /** From now on, whatever has not started is given back, and deletes are not put off. */
  windDown(): void {
    this.#isWindingDown = true;
    this.#release(this.holdings.evict(() => true));
  }

  /** Resolves when the deletes and releases so far have been tried. */
  async flush(): Promise<void> {
    await Promise.all([this.#deleter.flush(), ...this.#releases]);
  }

  close(): void {
    this.#deleter.close();
  }

  #receive(messages: readonly Message[]): void {
    const { queue, fifo, defaultJob, leaseSeconds } = this.#host;
    const receivedAtMs = performance.now();
    const receipts = messages.map((message) => ({
      key: message.MessageId as string,
      token: message.ReceiptHandle as string,
      queue: queue.name,
      payload: toPayload(message, queue.name, defaultJob),
      message,
      group: fifo ? (message.Attributes?.MessageGroupId ?? '') : undefined,
      receivedAtMs,
      visibleAtMs: receivedAtMs + leaseSeconds * 1000,
    }));
    if (this.#isWindingDown) this.#release(receipts);
    else this.holdings.add(receipts);
  }

  /** Whether to delete the message, or else for how many seconds to hide it. */
  async #fateOf({ receipt, destination }: Outcome): Promise<'delete' | number> {
    if (destination.to === 'gone') return 'delete';
    await receipt.renewal;
    if (destination.to === 'dead')
      return (await this.#deadLetters.keep(receipt, destination.job?.payload))
        ? 'delete'
        : LIMITS.visibilitySeconds;

    const { clock, queue, fifo, warn } = this.#host;
    const waitMs = destination.to === 'queue' ? 0 : destination.atMs - clock.now();
    const seconds = Math.min(Math.max(0, Math.ceil(waitMs / 1000)), secondsLeft(receipt));
    // Each receive of the messages behind it would cost them an attempt too.
    if (fifo)
      this.#singlyUntilMs = Math.max(this.#singlyUntilMs, performance.now() + seconds * 1000 + CAUTION_MS);
    const isDoomed = seconds > 0 && this.#deadLetters.wouldExpire(receipt, clock.now() + seconds * 1000);
    if (!isDoomed || !(await this.#deadLetters.keep(receipt, destination.job.payload))) return seconds;
    warn(
      `Job ${destination.job.id} goes to the dead-letter queue now, since the retention period of ` +
        `${describe(queue.name)} would end before its next attempt.`,
    );
    return 'delete';
  }

  #ended(receipt: Receipt): Receipt {
    receipt.isSettled = true;
    this.holdings.started.delete(receipt);
    if (this.#endings.push(performance.now()) > 2 * LIMITS.batch) this.#endings.shift();
    return receipt;
  }

  /** If this fails, the messages show again when their leases end. */
  #release(receipts: readonly Receipt[]): void {
    if (receipts.length === 0) return;
    const { api, queue } = this.#host;
    const release: Promise<unknown> = Promise.all(receipts.map(async ({ renewal }) => renewal))
      .then(() =>
        hide(
          api,
          queue.url,
          receipts.map((receipt) => ({ receipt, seconds: 0 })),
        ),
      )
      .finally(() => this.#releases.delete(release));
    this.#releases.add(release);
  }
}
