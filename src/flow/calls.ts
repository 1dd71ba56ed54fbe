// Follows the steps and waits that one run of a handler begins, and tells when the run can go no further.
import { setImmediate } from 'node:timers';
import { type Deferred, deferred } from '../support/waiting.ts';

/** What a call that can't end in this run waits for. */
export interface Wait {
  readonly step?: number;
  readonly untilMs?: number;
}

/** A call's work ends with a value or with a wait. */
export type Progress<Value> = { readonly value: Value } | { readonly wait: Wait };

export interface Call {
  /** As in `job.step("split")`. */
  readonly label: string;
  /** `calling` is the user's own function, and `working` is the store. */
  state: 'working' | 'calling' | 'waiting' | 'fulfilled' | 'rejected';
  isAwaited: boolean;
  wait?: Wait;
}

/** `await` looks into a plain promise unseen, but asks any other through `then`. */
class WatchedPromise<Value> extends Promise<Value> {
  static override readonly [Symbol.species] = Promise;
  onAwaited: (() => void) | undefined;

  // oxlint-disable-next-line unicorn/no-thenable
  override then<Fulfilled = Value, Rejected = never>(
    fulfilled?: ((value: Value) => Fulfilled | PromiseLike<Fulfilled>) | null,
    rejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.onAwaited?.();
    return super.then(fulfilled, rejected);
  }
}

export class Calls {
  readonly #calls: Call[] = [];
  readonly #signal: AbortSignal;
  readonly #onStuck: (waits: readonly Wait[]) => void;
  readonly #rejections = new Set<(reason: unknown) => void>();
  #busy = 0;
  #idle: Deferred<void> | undefined;
  #isLookDue = false;

  /** `onStuck` hears that the handler awaits a wait, and that no step is running. */
  constructor(signal: AbortSignal, onStuck: (waits: readonly Wait[]) => void) {
    this.#signal = signal;
    this.#onStuck = onStuck;
    // A handler that is left waiting would never give back its slot.
    signal.addEventListener('abort', () => {
      for (const reject of this.#rejections) reject(signal.reason);
      this.#idle?.resolve();
    });
  }

  get all(): readonly Call[] {
    return this.#calls;
  }

  begin<Value>(label: string, work: (call: Call) => Promise<Progress<Value>>): Promise<Value> {
    const call: Call = { label, state: 'working', isAwaited: false };
    this.#calls.push(call);
    const promise = new WatchedPromise<Value>(
      (resolve, reject) => void this.#do(call, work, resolve, reject),
    );
    // One that nobody awaits is reported as such, and must not end the process.
    promise.catch(() => {});
    promise.onAwaited = () => {
      call.isAwaited = true;
      if (call.state === 'waiting') this.#lookSoon();
    };
    return promise;
  }

  /** Resolves once no call is at work, or nothing more can be stored. */
  async idle(): Promise<void> {
    while (this.#busy > 0 && !this.#signal.aborted) await (this.#idle ??= deferred()).promise;
  }

  async #do<Value>(
    call: Call,
    work: (call: Call) => Promise<Progress<Value>>,
    resolve: (value: Value) => void,
    reject: (reason: unknown) => void,
  ): Promise<void> {
    this.#busy++;
    try {
      const progress = await work(call);
      this.#signal.throwIfAborted();
      if ('value' in progress) {
        call.state = 'fulfilled';
        resolve(progress.value);
      } else {
        Object.assign(call, { state: 'waiting', wait: progress.wait });
        this.#rejections.add(reject);
      }
    } catch (error) {
      call.state = 'rejected';
      reject(error);
    }
    if (--this.#busy > 0) return;
    this.#idle?.resolve();
    this.#idle = undefined;
    if (this.#rejections.size > 0) this.#lookSoon();
  }

  /** After a turn of the event loop, in which the handler goes as far as what has settled lets it. */
  #lookSoon(): void {
    if (this.#isLookDue) return;
    this.#isLookDue = true;
    setImmediate(() => {
      this.#isLookDue = false;
      const waiting = this.#busy > 0 ? [] : this.#calls.filter(({ state }) => state === 'waiting');
      if (waiting.some(({ isAwaited }) => isAwaited)) this.#onStuck(waiting.map(({ wait }) => wait as Wait));
    });
  }
}
