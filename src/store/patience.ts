// How long to wait for a server, and when to try again.
import { FairturnError, StoreError } from '../support/errors.ts';
import { retryDelayMs, sleep } from '../support/waiting.ts';

/** How long past its own retries a server remembers a call, in case the network delivers one of them late. */
export function rememberMsFor(timeoutMs: number): number {
  return Math.ceil(timeoutMs) + 60_000;
}

/**
 * Calls `expire` after `ms`, unless the function that it gives is called first. A timer that is late shows a blocked
 * event loop, during which a call could neither read nor send. It gets that time back.
 */
export function setDeadline(ms: number, expire: () => void): () => void {
  const dueAtMs = performance.now() + ms;
  let timer = setTimeout(() => {
    timer = setTimeout(() => setImmediate(expire), Math.max(0, Math.min(performance.now() - dueAtMs, ms)));
  }, ms);
  return () => clearTimeout(timer);
}

/** Tries until `timeoutMs` is up, for as long as the store is unavailable. `attempt` is told how long it may take. */
export async function patiently<T>(
  attempt: (ms: number) => Promise<T>,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  let maybeApplied = false;
  let failure: FairturnError | undefined;
  for (let failures = 0; ; failures++) {
    try {
      // Half the time for one try leaves room for a second on a new socket.
      return await attempt(Math.min(timeoutMs / 2, deadline - performance.now()));
    } catch (error) {
      if (!(error instanceof FairturnError)) throw error;
      maybeApplied ||= error instanceof StoreError && error.maybeApplied;
      // A last try that only ran out of time says less about the cause than the one before it.
      const wasCutShort = error.code === 'STORE_UNAVAILABLE' && performance.now() >= deadline - 1;
      failure = wasCutShort ? (failure ?? error) : error;
      const pauseMs = retryDelayMs(failures);
      const mayRetry = error.code === 'STORE_UNAVAILABLE' && performance.now() + 2 * pauseMs < deadline;
      if (mayRetry) await sleep(pauseMs, signal);
      // A process that was frozen during the pause must not send a call that the server has forgotten.
      if (!mayRetry || performance.now() >= deadline)
        throw maybeApplied ? new StoreError(failure.code, failure.message, { maybeApplied }) : failure;
    }
  }
}
