import type { JobInfo } from '../job/info.ts';
import type { StrategyFactory } from '../scheduling/strategy.ts';
import { weightedRoundRobin } from '../scheduling/weighted-round-robin.ts';
import type { Duration } from '../support/duration.ts';
import type { WorkOptions } from '../worker/options.ts';

/** Any option of `work` replaces the one given to `createTestClient` as `worker`. */
export interface DrainOptions extends Omit<WorkOptions, 'jobs' | 'untilEmpty'> {
  jobs?: WorkOptions['jobs'] | undefined;
  /** Also let this much time pass, and run each job at the moment that it becomes due. */
  for?: Duration | undefined;
  /** Return failed attempts with the others. By default the first one rejects the drain, unless a parent is given it. */
  allowFailures?: boolean | undefined;
}

/** One attempt that completed or failed. */
export interface JobRun {
  /** As the attempt left it. */
  job: JobInfo;
  result?: unknown;
  error?: Error;
  /** Only from `runNext`: the job did neither, and now waits for children or sleeps. */
  suspended?: true;
}

/** `strategy`, until one job is taken. The count is shared, because each tier makes a strategy of its own. */
export function forOneJob(strategy: StrategyFactory = weightedRoundRobin): StrategyFactory {
  let taken = false;
  return (config) => {
    const inner = strategy(config);
    return {
      rotate: inner.rotate,
      next: (now, slots) => (taken ? [] : inner.next(now, slots)),
      found(queue, count, now, held) {
        taken ||= count > 0;
        inner.found?.(queue, count, now, held);
      },
    };
  };
}

/** For a worker that only does the chores. */
export const takeNothing: StrategyFactory = () => ({ next: () => [] });
