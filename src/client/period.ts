import { invalidOption, time } from '../support/options.ts';

/** From `since` to before `until`. */
export interface Period {
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
}

export const periodShape = { since: time.optional(), until: time.optional() };

/** Gives back what it is given. */
export function checkPeriod<Query extends Period>(query: Query, where: string): Query {
  const { since, until } = query;
  if (!since || !until || since <= until) return query;
  throw invalidOption(
    where,
    `since, ${since.toISOString()}, is after until, ${until.toISOString()}. Swap them.`,
  );
}
