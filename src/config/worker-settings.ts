// The keys that describe one worker and its queues. fairturn.yml and the simulator's file share them.
import * as z from 'zod';
import { type QueueSettingsChange, settingsChange } from '../client/queue-settings.ts';
import { name } from '../job/enqueue-options.ts';
import { finiteNumber, rule, text, wholeNumber } from '../support/options.ts';
import type { QueueOptions, WorkOptions } from '../worker/options.ts';
import { loadStrategy } from './strategies.ts';
import {
  asNumber,
  defined,
  isMap,
  list,
  named,
  numeric,
  onOff,
  positive,
  seconds,
  section,
  speller,
} from './values.ts';

export type WorkerOptions = Omit<WorkOptions, 'jobs' | 'queues'> & { queues?: QueueOptions[] };

/** `name`, `name,weight` and `[name, weight]` are short for a map. */
export function expandQueueEntry(entry: unknown): unknown {
  const parts = typeof entry === 'string' ? entry.split(',').map((part) => part.trim()) : entry;
  if (!Array.isArray(parts)) return entry;
  return parts.length <= 2 ? { name: parts[0], weight: parts[1] } : entry;
}

const queueKeys = {
  dynamic: onOff.nullish(),
  concurrency: positive.nullish(),
  tenant_concurrency: positive.nullish(),
  rate: section({ max: positive, per: seconds(1) }).nullish(),
  aging_per_minute: z
    .preprocess(
      asNumber,
      rule<number>(
        'a number of points, 0 or more',
        (agingPerMinute) => settingsChange.safeParse({ agingPerMinute }).success,
      ),
    )
    .optional(),
};

const queueSettings = section(queueKeys, { keepNull: true }).transform(
  ({ tenant_concurrency, aging_per_minute, ...rest }): QueueSettingsChange =>
    defined({ ...rest, tenantConcurrency: tenant_concurrency, agingPerMinute: aging_per_minute }),
);

const queueMap = section({
  name,
  weight: positive.optional(),
  tier: numeric(finiteNumber).optional(),
  reserved_slots: numeric(wholeNumber(0)).optional(),
  max_slots: positive.optional(),
  default_job: name.optional(),
}).transform(
  ({ name, reserved_slots, max_slots, default_job, ...rest }): QueueOptions => ({
    name,
    ...defined({ ...rest, reservedSlots: reserved_slots, maxSlots: max_slots, defaultJob: default_job }),
  }),
);

const queueKeyOf = speller(Object.keys(queueKeys));

function refuseQueueSettings(entry: unknown, context: z.core.$RefinementCtx): void {
  for (const [key, input] of Object.entries(isMap(entry) ? entry : {})) {
    const message = 'is for all workers, so it must be under queue_settings';
    if (queueKeyOf(key)) context.issues.push({ code: 'custom', path: [key], message, input });
  }
}

export const queueEntry: z.ZodType<QueueOptions> = z.preprocess(
  expandQueueEntry,
  rule(
    'one queue: a name, [name, weight], or a map with a name',
    (entry) => typeof entry === 'object' && !Array.isArray(entry),
  )
    .superRefine(refuseQueueSettings)
    .pipe(queueMap),
);

/** For `section`, with `workerAliases`. */
export const workerKeys = {
  concurrency: positive.optional(),
  polling_strategy: text(4096).optional(),
  delay: seconds().optional(),
  queues: list(queueEntry).optional(),
  dynamic_queues: list(name).optional(),
  queue_settings: named(name, queueSettings).optional(),
};

/** The library's names for the keys that are named after Shoryuken's. */
export const workerAliases = { strategy: 'polling_strategy', emptyDelay: 'delay' };

export type WorkerSettings = z.output<z.ZodObject<typeof workerKeys>>;

/** For `client.work`. `file` is where the settings came from. */
export async function workerOptionsOf(settings: WorkerSettings, file: string): Promise<WorkerOptions> {
  const { concurrency, polling_strategy: value, delay, queues } = settings;
  const strategy =
    value === undefined ? undefined : await loadStrategy({ value, where: `${file}: polling_strategy`, file });
  return defined({ concurrency, strategy, emptyDelay: delay, queues });
}

/** For `connect({ queues })`. */
export function queueSettingsOf(settings: WorkerSettings): Record<string, QueueSettingsChange> {
  const changes = new Map(settings.queue_settings);
  for (const queue of settings.dynamic_queues ?? [])
    changes.set(queue, { ...changes.get(queue), dynamic: true });
  return Object.fromEntries(changes);
}
