// The entry point of the thread that speaks for a worker whose event loop is blocked, and that sees to it that the
// worker doesn't outlive its supervisor.
import { Socket } from 'node:net';
import { workerData } from 'node:worker_threads';
import { killGroup } from '../process.ts';
import { type Block, type Limits, REPORT_EVERY_MS, WATCHDOG_FD, WIND_UP_MS } from './protocol.ts';
import { nowMs, Vitals } from './vitals.ts';

export interface WatchdogData {
  readonly memory: SharedArrayBuffer;
  readonly limits: Limits;
}

const BLOCKED_FROM_MS = 3 * REPORT_EVERY_MS;

const { memory, limits } = workerData as WatchdogData;
const vitals = new Vitals(memory);
let stopByMs: number | undefined;

const supervisor = new Socket({ fd: WATCHDOG_FD })
  // Either way it closes next.
  .on('error', () => {})
  .on('close', () => (stopByMs = nowMs() + limits.stopTimeoutMs))
  .resume();

/** With the supervisor gone, the main thread stops by itself if it can. */
function isBeyondHope(block: Block | undefined, pastStopMs: number): boolean {
  if (!block) return pastStopMs > WIND_UP_MS;
  return pastStopMs > 0 || (block.job?.overdueMs ?? -1) >= limits.killAfterMs;
}

setInterval(() => {
  const reading = vitals.read();
  const block = reading.blockedMs > BLOCKED_FROM_MS ? reading : undefined;
  if (stopByMs === undefined) {
    if (block) supervisor.write(`${JSON.stringify(block)}\n`);
  } else if (isBeyondHope(block, nowMs() - stopByMs)) killGroup(process.pid);
}, REPORT_EVERY_MS);
