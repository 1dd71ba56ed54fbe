// One item of `load` in the simulator's file.
import * as z from 'zod';
import { list, numeric, positive, seconds, section } from '../config/values.ts';
import { enqueueOptions, name, tenant } from '../job/enqueue-options.ts';
import { formatDuration, parseDuration } from '../support/duration.ts';
import { finiteNumber, invalidOption, rule } from '../support/options.ts';
import type { Load } from './load.ts';

/** The virtual clock counts in whole ones. */
export function milliseconds(least = 0): z.ZodType<number> {
  return seconds(least).transform((duration) => Math.round(parseDuration(duration) ?? 0));
}

export const loadEntry = section({
  queue: name.default('default'),
  per_second: numeric(
    rule('a number above 0', (value) => Number.isFinite(value) && (value as number) > 0),
  ).optional(),
  burst: positive.optional(),
  every: milliseconds(1).optional(),
  from: milliseconds().default(0),
  until: milliseconds().optional(),
  run: list(milliseconds(1)).default([]),
  priority: numeric(finiteNumber).default(0),
  tenant: z.preprocess((value) => (Number.isSafeInteger(value) ? String(value) : value), tenant).optional(),
  tenant_weight: numeric(enqueueOptions.shape.tenantWeight.unwrap()).optional(),
});

export function loadOf(entry: z.output<typeof loadEntry>, durationMs: number, where: string): Load {
  const {
    per_second: perSecond,
    every: everyMs,
    from: fromMs,
    until = durationMs,
    run,
    tenant_weight: tenantWeight,
    ...rest
  } = entry;
  const untilMs = Math.min(until, durationMs);
  const [least, most = least] = run;
  if ((perSecond === undefined) === (rest.burst === undefined))
    throw invalidOption(where, 'give either per_second or burst.');
  if (everyMs !== undefined && rest.burst === undefined)
    throw invalidOption(where, 'every repeats a burst. Remove it, or use burst in place of per_second.');
  if (least === undefined || most === undefined || most < least || run.length > 2)
    throw invalidOption(
      where,
      'run must say how long a job takes: a time such as 200ms, or a range such as [100ms, 2s].',
    );
  if (fromMs >= untilMs)
    throw invalidOption(where, `from must be before the load ends, at ${formatDuration(untilMs)}.`);
  if (tenantWeight !== undefined && rest.tenant === undefined)
    throw invalidOption(where, 'tenant_weight needs a tenant.');
  return { ...rest, perSecond, everyMs, fromMs, untilMs, tenantWeight, runMs: [least, most] };
}
