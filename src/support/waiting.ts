import { systemClock } from './clock.ts';

/** Resolves after `ms` of real time, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = systemClock.after(ms, wake);
    signal?.addEventListener('abort', wake);
  });
}

/** Waits for `work`, but no longer than `ms`, and leaves no timer. True if `work` finished. */
export async function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  try {
    return await Promise.race([work.then(() => true), sleep(ms, timer.signal).then(() => false)]);
  } finally {
    timer.abort();
  }
}

/** Runs `step` until `signal` aborts. Each step says how many milliseconds to rest after it. */
export async function repeat(step: () => Promise<number>, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) await sleep(await step(), signal);
}

/** Gives a `task` whose runs never overlap: each call waits for those before it. */
export function oneAtATime(task: () => Promise<unknown>): () => Promise<void> {
  let running: Promise<unknown> | undefined;
  return async () => {
    while (running) await running.catch(() => {});
    running = task().finally(() => (running = undefined));
    await running;
  };
}

/** How long to rest after `failures` failures in a row. The cap keeps recovery quick. */
export function retryDelayMs(failures: number): number {
  return Math.min(25 * 2 ** failures, 500) * (1 + Math.random() / 4);
}

export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (error: unknown) => void;
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): Deferred<T> {
  let settle: Omit<Deferred<T>, 'promise'> | undefined;
  const promise = new Promise<T>((resolve, reject) => {
    settle = { resolve, reject };
  });
  return { promise, ...(settle as Omit<Deferred<T>, 'promise'>) };
}
