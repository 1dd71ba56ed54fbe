// What modules of jobs ask for through their default function.
import type { Client } from '../../../client/client.ts';
import type { ModuleContext } from '../../../client/module-context.ts';
import type { JobSpec } from '../../../job/definition.ts';
import { describe, toError } from '../../../support/describe.ts';
import { formatDuration } from '../../../support/duration.ts';
import { callback, checked, invalidOption } from '../../../support/options.ts';
import { within } from '../../../support/waiting.ts';
import { checkListener } from '../../../worker/events.ts';
import { parseSchedules, type ScheduleOptions } from '../../../worker/schedules/schedule.ts';
import type { Worker } from '../../../worker/worker.ts';
import type { Log } from './log.ts';

/** Closing a pool waits for its connections, and an abandoned handler may never give one back. */
const CLEAN_UP_MS = 5000;

export class Hooks {
  readonly #workers: Worker[] = [];
  readonly #listeners: ((worker: Worker) => void)[] = [];
  readonly #cleanUps: (() => unknown)[] = [];
  readonly #schedules: { readonly module: string; readonly list: readonly ScheduleOptions[] }[] = [];
  #areSchedulesTaken = false;

  get size(): number {
    return this.#listeners.length + this.#cleanUps.length + this.#schedules.length;
  }

  contextFor(client: Client, module: string): ModuleContext {
    return {
      client,
      on: (event, listener) => {
        checkListener(event, listener);
        const listen = (worker: Worker): void => void worker.on(event, listener);
        this.#listeners.push(listen);
        this.#workers.forEach(listen);
      },
      onStop: (cleanUp) => void this.#cleanUps.push(checked(callback<() => unknown>(), cleanUp, 'onStop')),
      addSchedules: (list) => this.#addSchedules(module, list),
    };
  }

  /** They are checked here, so that a mistake is blamed on its module and not on the config file. */
  takeSchedules(jobs: ReadonlyMap<string, JobSpec>): ScheduleOptions[] {
    this.#areSchedulesTaken = true;
    for (const { module, list } of this.#schedules) parseSchedules(list, `${module}: addSchedules`, jobs);
    return this.#schedules.flatMap(({ list }) => list);
  }

  observe(worker: Worker): void {
    this.#workers.push(worker);
    for (const listen of this.#listeners) listen(worker);
  }

  /** The last first, since it may use what an earlier one closes. */
  async cleanUp(log: Log): Promise<void> {
    const runAll = async (): Promise<void> => {
      for (const cleanUp of this.#cleanUps.toReversed()) {
        try {
          await cleanUp();
        } catch (thrown) {
          const err = toError(thrown);
          log.error({ err }, `An onStop function threw: ${err.message}`);
        }
      }
    };
    if (!(await within(CLEAN_UP_MS, runAll())))
      log.warn({}, `The onStop functions took over ${formatDuration(CLEAN_UP_MS)}, and are not waited for.`);
  }

  #addSchedules(module: string, list: unknown): void {
    if (!Array.isArray(list))
      throw invalidOption('addSchedules', `it takes an array of schedules, but got ${describe(list)}.`);
    if (this.#areSchedulesTaken)
      throw invalidOption(
        'addSchedules',
        'the workers have started. Call it before the default function returns, or use client.schedule(key).set().',
      );
    this.#schedules.push({ module, list });
  }
}
