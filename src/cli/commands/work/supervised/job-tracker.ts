// A busy loop holds up every job beside it, and their timeouts pass too. So to blame the right one, this follows
// whose code is running.
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import type { JobSpec } from '../../../../job/definition.ts';
import type { RunMiddleware } from '../../../../worker/options.ts';
import { nowMs, type Run, type Vitals } from './vitals.ts';

interface TrackedRun extends Run {
  hasReturned: boolean;
}

/** Keeps `vitals` up to date for the jobs that run through the middleware that this returns. */
export function trackJobs(vitals: Vitals, jobs: ReadonlyMap<string, JobSpec>): RunMiddleware {
  const running = new AsyncLocalStorage<TrackedRun>();
  const stack: (TrackedRun | undefined)[] = [];
  // A pool's connection keeps the context of the job that opened it, long after that job has ended.
  const show = (run: TrackedRun | undefined): void => vitals.enter(run?.hasReturned ? undefined : run);
  const enter = (run = running.getStore()): void => {
    stack.push(run);
    show(run);
  };
  const leave = (): void => {
    stack.pop();
    show(stack.at(-1));
  };
  createHook({ before: () => enter(), after: leave }).enable();

  return async ({ job: { id, name } }, next) => {
    const run = {
      id,
      name,
      deadlineMs: nowMs() + (jobs.get(name)?.timeoutMs ?? Infinity),
      hasReturned: false,
    };
    enter(run);
    // It never throws: it is an async function.
    const result = running.run(run, next);
    leave();
    try {
      return await result;
    } finally {
      run.hasReturned = true;
    }
  };
}
