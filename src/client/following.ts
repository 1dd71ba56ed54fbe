// The two ways to wait on a job: for its result, and for each change.
import { isLive, type JobInfo, type JobState, jobInfo } from '../job/info.ts';
import type { Fate } from '../job/lineage.ts';
import { isJunk, textField } from '../job/payload.ts';
import type { Entry } from '../store/commit.ts';
import { insistOn } from '../store/store.ts';
import { formatDuration } from '../support/duration.ts';
import { FairturnError } from '../support/errors.ts';
import { deferred } from '../support/waiting.ts';
import type { Core } from './core.ts';
import { jobOf } from './entries.ts';

function notFound(id: string): FairturnError {
  const message = `There is no job ${id}. If it has ended, it was not kept: give its definition a keep, such as '1h'.`;
  return new FairturnError('JOB_NOT_FOUND', message);
}

function resultIn(id: string, entry: Entry | undefined): unknown {
  if (!entry) throw notFound(id);
  const job = jobOf(entry);
  const { state, result, error } = jobInfo(job, entry);
  if (state === 'dead')
    throw new FairturnError('JOB_DEAD', `Job ${id} died. ${error?.name}: ${error?.message}`);
  if (state === 'cancelled') throw new FairturnError('JOB_CANCELLED', `Job ${id} was cancelled.`);
  if (state === 'expired') throw new FairturnError('JOB_EXPIRED', `Job ${id} expired before it could start.`);
  const problem = isJunk(job) ? undefined : textField(job.fields.fairturn_unkept);
  if (problem === undefined) return result;
  throw new FairturnError('RESULT_NOT_KEPT', `Job ${id} completed, but its result can't be kept: ${problem}`);
}

export async function resultOf({ watches, ready }: Core, id: string, timeoutMs: number): Promise<unknown> {
  insistOn(await ready(), 'records', 'results');
  const { promise, resolve, reject } = deferred<Entry | undefined>();
  const timeOut = (): void => {
    const message = `Job ${id} did not end within ${formatDuration(timeoutMs)}. It is not cancelled.`;
    reject(new FairturnError('RESULT_TIMEOUT', message));
  };
  const stop = watches.add(id, {
    hearsChanges: false,
    see: (entry) => (entry && isLive(entry.state) ? undefined : resolve(entry)),
    deadline: timeoutMs < Infinity ? { atMs: performance.now() + timeoutMs, timeOut } : undefined,
    fail: reject,
  });
  return resultIn(id, await promise.finally(stop));
}

const LAST_STATES: Partial<Record<Fate | 'completed', JobState>> = {
  completed: 'completed',
  cancelled: 'cancelled',
  expired: 'expired',
  dropped: 'dead',
};

/** For a job that was not kept: what was last seen of it, in the state that it ended in. */
function asEnded({ dueAt, ...seen }: JobInfo, state: JobState, nowMs: number): JobInfo {
  const ranUnseen = seen.state !== 'running' && (state === 'completed' || state === 'dead');
  return { ...seen, state, attempt: seen.attempt + Number(ranUnseen), endedAt: new Date(nowMs) };
}

function isSame(info: JobInfo, other: JobInfo | undefined): boolean {
  const shown = ({ state, attempt, startedAt, progress }: JobInfo): string =>
    JSON.stringify([state, attempt, startedAt, progress]);
  return other !== undefined && shown(info) === shown(other);
}

/** Only the latest change waits for a caller who is slow. */
export async function* changesOf(
  { watches, ready, clock }: Core,
  id: string,
  describe: (entry: Entry) => Promise<JobInfo>,
  signal: AbortSignal | undefined,
): AsyncGenerator<JobInfo, void> {
  insistOn(await ready(), 'records', 'watching a job');
  let unread: Entry | undefined;
  let end: { fate?: Fate | 'completed' } | { error: unknown } | undefined;
  let news = deferred();
  const wake = (): void => news.resolve();
  const endWith = (how: typeof end): void => {
    end ??= how;
    stop();
    wake();
  };
  const stop = watches.add(id, {
    hearsChanges: true,
    see(entry, fate) {
      unread = entry ?? unread;
      if (entry && isLive(entry.state)) wake();
      else endWith({ fate });
    },
    fail: (error) => endWith({ error }),
  });
  const abort = (): void => endWith({});
  signal?.addEventListener('abort', abort);

  try {
    for (let last: JobInfo | undefined; !signal?.aborted; ) {
      if (unread) {
        const entry = unread;
        unread = undefined;
        const info = await describe(entry);
        if (!isSame(info, last)) yield (last = info);
      } else if (end) {
        if ('error' in end) throw end.error;
        if (!last) throw notFound(id);
        const state = end.fate && LAST_STATES[end.fate];
        if (state) yield asEnded(last, state, clock.now());
        return;
      } else await (news = deferred()).promise;
    }
  } finally {
    signal?.removeEventListener('abort', abort);
    stop();
  }
}
