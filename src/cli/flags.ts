// Options and parsers that commands share. Commander puts a parser's sentence after the flag and its value.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Duration, parseDuration } from '../support/duration.ts';

export interface StoreFlags {
  url?: string;
}

export interface ListingFlags extends StoreFlags {
  json?: boolean;
}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export function urlOption(): Option {
  return new Option('--url <url>', 'the store (default: $FAIRTURN_URL, else sqlite:fairturn.db)');
}

export function jsonOption(): Option {
  return new Option('--json', 'print JSON');
}

/** For `addHelpText('after', …)`. Each example is what follows `fairturn` on the command line. */
export function examples(...lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  fairturn ${line}`).join('\n')}`;
}

/** Stricter than `Number`, which reads an empty value as 0. */
export function parseNumber(value: string): number {
  if (DECIMAL.test(value.trim()) && Number.isFinite(Number(value))) return Number(value);
  throw new InvalidArgumentError('It must be a finite number, such as 20, -1 or 2.5.');
}

export function wholeNumberFrom(least: number, most = Number.MAX_SAFE_INTEGER): (value: string) => number {
  const range = most === Number.MAX_SAFE_INTEGER ? `, ${least} or more` : ` from ${least} to ${most}`;
  return (value) => {
    if (/^\d+$/.test(value.trim()) && Number(value) >= least && Number(value) <= most) return Number(value);
    throw new InvalidArgumentError(`It must be a whole number${range}.`);
  };
}

export const parseCount = wholeNumberFrom(1);

/** Port 0 asks the system for a free one. */
export const parsePort = wholeNumberFrom(0, 65_535);

/** A bare number is seconds. */
export function parseDurationFlag(value: string): Duration {
  const typed = value.trim().toLowerCase();
  const duration = DECIMAL.test(typed) ? `${typed}s` : typed;
  if (parseDuration(duration) !== undefined) return duration as Duration;
  throw new InvalidArgumentError('It must be seconds, or a number with a unit: 250ms, 30s, 5m, 2h or 1d.');
}

/** `Date` alone reads nearly anything as some time, and rolls 30 February over into March. */
function parseTime(value: string): Date {
  const day = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/i.exec(value)?.[1];
  const time = new Date(value);
  if (day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day)) return time;
  throw new InvalidArgumentError(
    'It must be a date and time, such as 2030-01-31T09:00Z. With no zone it is local.',
  );
}

export interface TimeFlags {
  delay?: Duration;
  at?: Date;
}

export function delayOption(): Option {
  return new Option(
    '--delay <duration>',
    'run no sooner than this from now: seconds, or 5m, 2h, 1d',
  ).argParser(parseDurationFlag);
}

export function atOption(): Option {
  return new Option('--at <time>', 'run no sooner than this, such as 2030-01-31T09:00Z')
    .argParser(parseTime)
    .conflicts('delay');
}

export interface PeriodFlags {
  since?: Date;
  until?: Date;
}

/** A bare number is refused, since it could be meant as a year or a timestamp. */
function parsePastTime(value: string): Date {
  const agoMs = value === '0' ? undefined : parseDuration(value.trim().toLowerCase());
  if (agoMs !== undefined) return new Date(Math.max(0, Date.now() - agoMs));
  if (/^\d{4}-/.test(value)) return parseTime(value);
  throw new InvalidArgumentError(
    'It must be how long ago, such as 30m or 2d, or a time, such as 2030-01-31T09:00Z.',
  );
}

export function withPeriod(command: Command): Command {
  return command
    .option('--since <time>', 'only jobs that ended since: 2h (ago), or 2030-01-31T09:00Z', parsePastTime)
    .option('--until <time>', 'only jobs that ended before, in the same forms', parsePastTime);
}

/** For a flag that may be given several times. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** One of `known`, in any letter case. */
export function oneOf<Word extends string>(known: readonly Word[]): (value: string) => Word {
  return (value) => {
    const word = known.find((candidate) => candidate === value.toLowerCase());
    if (word) return word;
    throw new InvalidArgumentError(`It must be one of: ${known.join(', ')}.`);
  };
}

/** For `addHelpText('after', …)`: what each of a command's actions does. */
export function actions(descriptions: Readonly<Record<string, string>>): string {
  const width = Math.max(...Object.keys(descriptions).map((action) => action.length));
  const lines = Object.entries(descriptions).map(([action, text]) => `  ${action.padEnd(width)}  ${text}`);
  return `\nActions:\n${lines.join('\n')}`;
}

/** Refuses those of the options `names` that were typed, rather than ignore them. */
export function refuseFlags(command: Command, names: readonly string[], reason: string): void {
  const typed = command.options.find(
    (option) =>
      names.includes(option.attributeName()) &&
      command.getOptionValueSource(option.attributeName()) === 'cli',
  );
  if (typed) command.error(`${typed.long} ${reason}`);
}
