// How long to wait for a server, and when to try again.
import { setImmediate } from 'node:timers';
import { systemClock } from '../support/clock.ts';
import { FairturnError, StoreError } from '../support/errors.ts';
import { retryDelayMs, sleep } from '../support/waiting.ts';

const DEADLINE_PARTS = 4;
/** How long past its own retries a server remembers a call, in case the network delivers one of them late. */
const LATE_MS = 60_000;

interface Connection<Client> {
  /** Tries once. It may have to connect before it makes the call. */
  use<T>(call: (client: Client) => Promise<T>, timeoutMs: number): Promise<T>;
}

export interface Patience {
  /** Try again until `timeoutMs` is up. Without this, each call is tried once. */
  readonly patient: boolean;
  readonly timeoutMs: number;
}

export function rememberMsFor(timeoutMs: number): number {
  return Math.ceil(timeoutMs) + LATE_MS;
}

/**
 * Calls `expire` after `ms`, unless the function that it gives is called first. While the event loop is blocked, a call
 * can neither read nor send. So the time is counted in parts, and a block of any length uses up only one.
 */
export function setDeadline(ms: number, expire: () => void): () => void {
  const partMs = Math.ceil(ms / DEADLINE_PARTS);
  let partsLeft = DEADLINE_PARTS;
  const next = (): void => {
    if (--partsLeft > 0) cancel = systemClock.after(partMs, next);
    // Timers come before sockets, so a reply that is waiting is read first.
    else setImmediate(expire);
  };
  let cancel = systemClock.after(partMs, next);
  return () => cancel();
}

/** Makes a call to a server, with as many tries as its patience allows. */
export function callServer<Client, T>(
  connection: Connection<Client>,
  call: (client: Client) => Promise<T>,
  { patient, timeoutMs }: Patience,
  signal: AbortSignal,
): Promise<T> {
  if (patient) return patiently(connection, call, timeoutMs, signal);
  return connection.use(call, tryMsFor(timeoutMs));
}

/** Half the time for one try leaves room for a second on a new socket. */
export function tryMsFor(timeoutMs: number): number {
  return timeoutMs / 2;
}

/** Tries until `timeoutMs` is up, for as long as the store is unavailable. */
async function patiently<Client, T>(
  connection: Connection<Client>,
  call: (client: Client) => Promise<T>,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  let maybeApplied = false;
  let failure: FairturnError | undefined;
  // A process that was frozen between two tries must not send again what the server may have done and forgotten.
  const send = (client: Client): Promise<T> =>
    maybeApplied && performance.now() > deadline + LATE_MS / 2 ? Promise.reject(failure) : call(client);
  for (let failures = 0; ; failures++) {
    try {
      return await connection.use(send, Math.min(tryMsFor(timeoutMs), deadline - performance.now()));
    } catch (error) {
      if (!(error instanceof FairturnError)) throw error;
      maybeApplied ||= error instanceof StoreError && error.maybeApplied;
      // A last try that only ran out of time says less about the cause than the one before it.
      const wasCutShort = error.code === 'STORE_UNAVAILABLE' && performance.now() >= deadline - 1;
      failure = wasCutShort ? (failure ?? error) : error;
      const pauseMs = retryDelayMs(failures);
      const mayRetry = error.code === 'STORE_UNAVAILABLE' && performance.now() + 2 * pauseMs < deadline;
      if (mayRetry) await sleep(pauseMs, signal);
      if (!mayRetry || performance.now() >= deadline)
        throw maybeApplied ? new StoreError(failure.code, failure.message, { maybeApplied }) : failure;
    }
  }
}
