import type { Client } from '../client/client.ts';
import { isLive } from '../job/info.ts';
import { stepsOf } from '../store/journals.ts';
import { need } from '../store/store.ts';
import { FairturnError, hasCode } from '../support/errors.ts';
import type { Worker } from '../worker/worker.ts';
import type { JobRun } from './drain.ts';

/** A child's last failure goes to its parent, which may well expect it. Misuse is a bug wherever it happens. */
function isForParent({ job, error }: JobRun): boolean {
  // One that is dropped is left in the state of its run.
  const isLast = job.state === 'dead' || job.state === 'running';
  return job.parentId !== undefined && isLast && !hasCode(error, 'FLOW_INVALID');
}

/** Whether the job goes on, and its handler has been given every failure among its children. */
async function hasGonePastFailures(client: Client, id: string): Promise<boolean> {
  const journals = need(await client.core.ready(), 'journals', 'flows');
  const [entry] = await journals.find([id]);
  if (!entry || !isLive(entry.state)) return false;
  const steps = await stepsOf(journals, id);
  return steps.every(({ head, failed }) => failed === 0 || ('sealed' in head && head.rerun === undefined));
}

/** What the workers of one drain did. */
export class RunLog {
  readonly runs: JobRun[] = [];
  failure: Error | undefined;
  readonly #allowFailures: boolean;
  /** By each parent that has not ended an attempt since, the first failure among its children. */
  readonly #forParents = new Map<string, Error>();

  constructor(allowFailures: boolean) {
    this.#allowFailures = allowFailures;
  }

  follow(worker: Worker): void {
    worker.on('completed', (run) => this.#add(run));
    worker.on('failed', (run) => {
      this.#add(run);
      if (this.#allowFailures) return;
      if (isForParent(run)) {
        const parentId = run.job.parentId as string;
        this.#forParents.set(parentId, this.#forParents.get(parentId) ?? run.error);
        return;
      }
      // Without this, a job that is retried at once would fail 25 times more.
      worker.quiet();
      this.failure ??= run.error;
    });
    worker.on('error', (error) => {
      if (error instanceof FairturnError && error.code === 'CALLBACK_FAILED') this.failure ??= error;
    });
  }

  /** For the end of the drain. A child's failure that never reached its parent must not pass in silence. */
  async throwIfFailed(client: Client): Promise<void> {
    if (this.failure) throw this.failure;
    for (const [id, error] of this.#forParents) if (!(await hasGonePastFailures(client, id))) throw error;
  }

  #add(run: JobRun): void {
    this.runs.push(run);
    this.#forParents.delete(run.job.id);
  }
}
