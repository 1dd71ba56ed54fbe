import { checked, delayOrTime, options, optionsIn, rule } from '../../support/options.ts';

/** What a handler asked for. */
export interface Snooze {
  /** A delay, which counts from when the handler returns, or a time. */
  readonly until: number | Date;
  readonly hold?: 'tenant' | 'queue' | undefined;
}

const snoozeOptions = options({
  hold: rule<Snooze['hold']>(
    "'tenant' or 'queue'",
    (value) => value === 'tenant' || value === 'queue',
  ).optional(),
});

export function snoozeOf(until: unknown, given: unknown): Snooze {
  return {
    until: delayOrTime(until, 'snooze'),
    ...checked(snoozeOptions, optionsIn(given), 'snooze'),
  };
}

export function untilMsOf({ until }: Snooze, nowMs: number): number {
  return typeof until === 'number' ? nowMs + until : until.getTime();
}
