import { validated } from '../job/input.ts';
import type { Store } from '../store/store.ts';
import { describe } from '../support/describe.ts';
import { isRecord } from '../support/objects.ts';
import { invalidOption, refuseArgument, refuseOptions } from '../support/options.ts';
import { CLIENTS_SCHEDULES, rewriting } from '../worker/schedules/cells.ts';
import { readRecord, type ScheduleRecord } from '../worker/schedules/record.ts';
import {
  defaultsOf,
  parseSchedule,
  type Schedule,
  type ScheduleFor,
  scheduleOf,
  timingOf,
} from '../worker/schedules/schedule.ts';
import type { Core } from './core.ts';
import { checkQueues } from './refusals.ts';
import { recordsOfSchedules, type ScheduleInfo, scheduleInfo } from './schedules.ts';

/** Refuses now, with no I/O, what would otherwise fail at the first tick. */
export async function checkSchedules(
  store: Store,
  schedules: readonly Schedule[],
  maxJobBytes: number,
): Promise<void> {
  for (const schedule of schedules) {
    recordsOfSchedules(store);
    schedule.jobFor(0, 0, maxJobBytes);
    const { schema } = schedule.spec;
    if (schema) await validated(schema, schedule.terms.input, `${schedule.where}: the input`);
  }
}

/** A schedule that is made at run time, by key. Any worker keeps it, until it is deleted. Making a handle does no I/O. */
export class ScheduleHandle {
  readonly key: string;
  readonly #core: Core;

  /** @internal */
  constructor(core: Core, key: string) {
    this.#core = core;
    this.key = key;
  }

  /** Creates or replaces it, with a copy of the definition's defaults. The due time stays, unless the timing changed. */
  async set<Input = unknown>(options: ScheduleFor<Input>): Promise<void> {
    refuseOptions('set', arguments[1]);
    const schedule = this.#parse(options);
    const store = await this.#core.ready();
    await checkSchedules(store, [schedule], this.#core.maxJobBytes);
    await checkQueues(store.queues, [schedule.jobFor(0, 0, Infinity)]);
    await this.#change((old) => {
      const nowMs = this.#core.clock.now();
      const isSameTiming = old !== undefined && timingOf(old) === timingOf(schedule.terms);
      const nextAtMs = isSameTiming ? old.nextAtMs : schedule.next(nowMs, undefined);
      if (nextAtMs === undefined)
        throw invalidOption(schedule.where, 'its cron matches no time that is still to come.');
      const past = { lastAtMs: old?.lastAtMs, lastJobId: old?.lastJobId };
      return { ...schedule.terms, defaults: defaultsOf(schedule.spec), nextAtMs, ...past, seenAtMs: nowMs };
    });
  }

  async get(): Promise<ScheduleInfo | undefined> {
    refuseOptions('get', arguments[0]);
    const record = readRecord(await this.#read());
    return record && scheduleInfo(this.key, 'client', record, this.#core.clock.now());
  }

  /** True if there was one. Jobs that it has enqueued stay. */
  async delete(): Promise<boolean> {
    refuseArgument('delete', arguments[0]);
    return this.#change(() => undefined);
  }

  #parse(options: unknown): Schedule {
    const where = `schedule ${describe(this.key)}`;
    const given = isRecord(options) ? options.key : undefined;
    if (given !== undefined && given !== this.key)
      throw invalidOption(where, `key is ${describe(given)}, but the handle has its own. Leave it out.`);
    const { spec, terms } = parseSchedule(
      given === undefined ? options : { ...(options as object), key: undefined },
      where,
    );
    // A copy, since the caller may change the input before it is stored.
    return scheduleOf(spec, JSON.parse(JSON.stringify(terms)), where);
  }

  async #read(): Promise<string | undefined> {
    const { cells } = recordsOfSchedules(await this.#core.ready());
    return (await cells.read([{ group: CLIENTS_SCHEDULES, key: this.key }]))[0];
  }

  /** Says whether there was a record before. If a tick changes it after it is read, this starts again. */
  async #change(next: (old: ScheduleRecord | undefined) => ScheduleRecord | undefined): Promise<boolean> {
    const records = recordsOfSchedules(await this.#core.ready());
    for (;;) {
      const before = await this.#read();
      const old = readRecord(before);
      const record = next(old);
      const needsRoom = record !== undefined;
      const [made] = await records.commit([{ ...rewriting(this.key, { before, old, record }), needsRoom }]);
      if (made) return before !== undefined;
    }
  }
}
