import { inspect, types } from 'node:util';

const LONGEST = 120;
const ERROR_FIELDS = ['name', 'message', 'stack', 'code'];

/** A short rendering of a user's value for an error message. */
export function describe(value: unknown): string {
  const text =
    typeof value === 'string'
      ? JSON.stringify(value.slice(0, LONGEST))
      : inspect(value, { depth: 1, breakLength: Infinity, maxArrayLength: 5, maxStringLength: 40 });
  return text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text;
}

/** Users' code can throw anything, even an object whose getters throw. The result is safe to read. */
export function toError(thrown: unknown): Error {
  try {
    const isError = thrown instanceof Error || types.isNativeError(thrown);
    // Every field that is read later is read here first.
    const [name, message] = isError ? ERROR_FIELDS.map((field) => Reflect.get(thrown, field)) : [];
    if (isError && typeof name === 'string' && typeof message === 'string') return thrown;
    return new Error(typeof thrown === 'string' ? thrown : `A non-error was thrown: ${describe(thrown)}`);
  } catch {
    return new Error('A value was thrown that cannot be read');
  }
}

/** `count(2, 'job')` is "2 jobs". */
export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}
