import type { EventName, Listener } from '../worker/events.ts';
import type { CheckedSchedules, ScheduleList } from '../worker/schedules/schedule.ts';
import type { Client } from './client.ts';

/** What `fairturn work` passes to the default function of a module of jobs. */
export interface ModuleContext {
  readonly client: Client;
  /** Listens to every worker of this process, as `worker.on` does to one. */
  readonly on: <Name extends EventName>(event: Name, listener: Listener<Name>) => void;
  /** Runs after the workers have stopped and before the client closes, the last added first. All of them together get 5 s. */
  readonly onStop: (cleanUp: () => unknown) => void;
  /** Recurring jobs, beside those of the config file. Call it before the default function returns. */
  readonly addSchedules: <List extends ScheduleList>(schedules: CheckedSchedules<List>) => void;
}
