// Keeps one worker running: starts it, clears up after it, and starts the next.
import type { WorkerIdentity } from '../../../../store/session.ts';
import { type Store, supports } from '../../../../store/store.ts';
import { toError } from '../../../../support/describe.ts';
import { formatDuration } from '../../../../support/duration.ts';
import { sleep } from '../../../../support/waiting.ts';
import type { Log } from '../log.ts';
import type { Inherited, Limits } from '../supervised/protocol.ts';
import { CancelWatch } from './cancel-watch.ts';
import { Child, type Exit } from './child.ts';
import { handBack, signOff } from './dead-worker.ts';

export interface KeeperHost {
  readonly store: Store;
  readonly limits: Limits;
  readonly log: Log;
  readonly stopping: AbortSignal;
  forked(child: Child): void;
  started(child: Child): void;
  exited(child: Child): void;
}

const FIRST_BACKOFF_MS = 500;
/** A worker that lasted this long starts the backoff afresh. */
const LONGEST_BACKOFF_MS = 30_000;

export class Keeper {
  readonly #host: KeeperHost;
  #hasEverStarted = false;
  #failures = 0;
  #inherited: Inherited[] = [];
  /** Those that still hold what the next worker inherits. */
  readonly #dead: WorkerIdentity[] = [];
  readonly #signOffs = new Set<Promise<void>>();

  constructor(host: KeeperHost) {
    this.#host = host;
  }

  /** Resolves when no more workers are wanted here, and gives the exit of a first one that failed to start. */
  async run(): Promise<Exit | undefined> {
    const { stopping } = this.#host;
    try {
      while (!stopping.aborted) {
        const forkedAtMs = performance.now();
        const child = this.#fork();
        const exit = await child.exited;
        this.#host.exited(child);
        await this.#clearUp(child, exit);
        if (exit.cause === 'stopped' || stopping.aborted) break;
        if (!this.#hasEverStarted) return exit;
        if (performance.now() - forkedAtMs > LONGEST_BACKOFF_MS) this.#failures = 0;
        if (exit.cause === 'failed' || exit.error) await this.#backOff(child, exit);
      }
      return undefined;
    } finally {
      this.#signOffDead();
      await Promise.all(this.#signOffs);
    }
  }

  #fork(): Child {
    const { store, limits, log } = this.#host;
    const onStarted = (): void => {
      this.#hasEverStarted = true;
      this.#inherited = [];
      this.#signOffDead();
      this.#host.started(child);
    };
    const cancels = new CancelWatch(store);
    const child = new Child({ limits, log, cancels, inherited: this.#inherited, onStarted });
    this.#host.forked(child);
    return child;
  }

  async #clearUp({ identities }: Child, { status, cause, cleared }: Exit): Promise<void> {
    const { store } = this.#host;
    // On SQS only the process that received a message can return it.
    if ((status === 0 && cause !== 'failed') || !supports(store, 'roster')) return;
    this.#dead.push(...identities);
    for (const worker of cleared ? identities : []) {
      const left = await handBack(store, worker, cleared?.overdueId).catch(this.#complain);
      this.#inherited.push(...(left ?? []));
    }
    if (this.#inherited.length === 0) this.#signOffDead();
  }

  #signOffDead(): void {
    for (const worker of this.#dead.splice(0)) {
      const signedOff = signOff(this.#host.store, worker).catch(this.#complain);
      this.#signOffs.add(signedOff);
      void signedOff.then(() => this.#signOffs.delete(signedOff));
    }
  }

  readonly #complain = (thrown: unknown): undefined => {
    const { message } = toError(thrown);
    this.#host.log.warn({}, `The jobs of a dead worker return only when its lease lapses: ${message}`);
    return undefined;
  };

  async #backOff({ pid }: Child, { description, error }: Exit): Promise<void> {
    const delayMs = Math.min(FIRST_BACKOFF_MS * 2 ** this.#failures++, LONGEST_BACKOFF_MS);
    const what = error ? `failed to start: ${error.message.replace(/\.$/, '')}` : description;
    this.#host.log.error(
      { delayMs },
      `Worker ${pid} ${what}. Starting another in ${formatDuration(delayMs)}.`,
    );
    await sleep(delayMs, this.#host.stopping);
  }
}
