import { name } from '../job/enqueue-options.ts';
import { SPANS, seriesOf } from '../store/history.ts';
import { need } from '../store/store.ts';
import { checked, options } from '../support/options.ts';
import type { Core } from './core.ts';
import { checkPeriod, periodShape } from './period.ts';

export interface HistoryQuery {
  queue?: string | undefined;
  name?: string | undefined;
  /** Default: a day before `until`. From more than a day ago, the buckets are hours and not minutes. */
  since?: Date | undefined;
  /** Default: now. */
  until?: Date | undefined;
}

export interface HistoryBucket {
  from: Date;
  to: Date;
  completed: number;
  /** Attempts that failed, whether or not another followed. */
  failed: number;
  /** Jobs that went to the dead set. */
  dead: number;
  /** Of the attempts that completed or failed, from when the job became due to its start. */
  meanWaitMs: number;
  meanRunMs: number;
}

const historyQuery = options({ queue: name.optional(), name: name.optional(), ...periodShape });

const [MINUTES, HOURS] = SPANS;

export async function readHistory(core: Core, query: unknown): Promise<HistoryBucket[]> {
  const { queue, name, since, until } = checkPeriod(checked(historyQuery, query, 'history'), 'history');
  const records = need(await core.ready(), 'records', 'history');
  const nowMs = core.clock.now();
  const untilMs = until?.getTime() ?? Infinity;
  const sinceMs = since?.getTime() ?? Math.min(untilMs, nowMs) - MINUTES.keptMs;
  // The margin is for a caller who worked out "a day ago" a moment before.
  const { spanMs, keptMs } = sinceMs >= nowMs - MINUTES.keptMs - MINUTES.spanMs ? MINUTES : HOURS;
  const fromMs = Math.floor(Math.max(sinceMs, nowMs - keptMs) / spanMs) * spanMs;
  // A worker's clock may be a little ahead.
  const toMs = Math.ceil(Math.min(untilMs, nowMs + spanMs) / spanMs) * spanMs;
  if (toMs <= fromMs) return [];

  const buckets = await records.history(seriesOf(queue, name), { spanMs, fromMs, toMs });
  return buckets.map(({ fromMs, completed, failed, dead, waitedMs, ranMs }) => ({
    from: new Date(fromMs),
    to: new Date(fromMs + spanMs),
    completed,
    failed,
    dead,
    meanWaitMs: waitedMs / (completed + failed || 1),
    meanRunMs: ranMs / (completed + failed || 1),
  }));
}
