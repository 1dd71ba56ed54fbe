import { overdueIn } from '../../../worker/overdue.ts';
import type { Worker, WorkerStatus } from '../../../worker/worker.ts';

export interface WorkerHealth extends WorkerStatus {
  /** Slots held by a handler that has outlived its timeout or a cancel. */
  readonly overdue: number;
}

export function healthOf(worker: Worker): WorkerHealth {
  return { ...worker.status(), overdue: overdueIn(worker).length };
}

/** A worker that is quiet or stopping is healthy, or it would be killed while its last jobs finish. */
export function isHealthy(workers: readonly WorkerHealth[]): boolean {
  return workers.length > 0 && workers.every(({ storeReachable }) => storeReachable);
}

/** False only when nothing but a restart would let another job run. */
export function isLive(workers: readonly WorkerHealth[]): boolean {
  return workers.length === 0 || workers.some(({ overdue, concurrency }) => overdue < concurrency);
}
