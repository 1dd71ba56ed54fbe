import type { Execution } from './running/execution.ts';
import type { Worker } from './worker.ts';

/** The runs whose attempt is over, as after a timeout or a cancel, and whose handler still holds its slot. */
export function overdueIn(worker: Worker): Execution[] {
  return [...worker.engine.slots.executions].filter(({ ended }) => ended);
}
