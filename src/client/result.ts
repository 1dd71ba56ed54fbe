import type { Records } from '../store/inspection.ts';
import type { Entry } from '../store/session.ts';
import { formatDuration } from '../support/duration.ts';
import { FairturnError } from '../support/errors.ts';
import { sleep } from '../support/waiting.ts';
import { infoOf } from './entries.ts';

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 250;
/** A lookup that has to scan gets at most a tenth of the time. */
const SCAN_SPACING = 10;

function resultOf(id: string, entry: Entry | undefined): { value: unknown } | undefined {
  if (!entry) {
    const message = `There is no job ${id}. If it has ended, it was not kept: give its definition a keep, such as '1h'.`;
    throw new FairturnError('JOB_NOT_FOUND', message);
  }
  const { state, result, error } = infoOf(entry);
  if (state === 'dead')
    throw new FairturnError('JOB_DEAD', `Job ${id} died. ${error?.name}: ${error?.message}`);
  if (state === 'cancelled') throw new FairturnError('JOB_CANCELLED', `Job ${id} was cancelled.`);
  if (state === 'expired') throw new FairturnError('JOB_EXPIRED', `Job ${id} expired before it could start.`);
  return state === 'completed' ? { value: result } : undefined;
}

/** Polls until the job has ended. `records` is asked for each time, so that closing the client ends the wait. */
export async function awaitResult(
  records: () => Promise<Records>,
  id: string,
  timeoutMs: number,
): Promise<unknown> {
  const deadline = performance.now() + timeoutMs;
  let nextScanAt = 0;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
    const from = performance.now();
    const quick = from < nextScanAt;
    const entry = await (await records()).find(id, { quick });
    if (!quick) nextScanAt = from + (performance.now() - from) * SCAN_SPACING;
    const result = quick && !entry ? undefined : resultOf(id, entry);
    if (result) return result.value;

    const leftMs = deadline - performance.now();
    if (leftMs <= 0) {
      throw new FairturnError(
        'RESULT_TIMEOUT',
        `Job ${id} did not end within ${formatDuration(timeoutMs)}. It is not cancelled.`,
      );
    }
    await sleep(Math.min(pauseMs, leftMs));
  }
}
