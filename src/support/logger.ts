import { formatWithOptions } from 'node:util';

type Level = 'debug' | 'info' | 'warn' | 'error';
type Fields = Record<string, unknown>;
type Log = (fields: Fields, message: string) => void;

/** What fairturn needs of a logger. A pino logger fits, and so does `console`. */
export interface Logger {
  debug?: Log;
  info: Log;
  warn: Log;
  error: Log;
}

/** A handler's logger. Every line carries the job's id, name and queue. */
export type JobLogger = Record<Level, { (message: string): void; (fields: Fields, message?: string): void }>;

function toStderr(level: Level): Log {
  return (fields, message) => {
    const details = Object.keys(fields).length > 0 ? [fields] : [];
    const line = message.replace(/\p{Cc}/gu, (control) => encodeURIComponent(control));
    console.error(
      '%s',
      formatWithOptions({ breakLength: Infinity }, 'fairturn %s: %s', level, line, ...details),
    );
  };
}

export const defaultLogger: Logger = {
  info: toStderr('info'),
  warn: toStderr('warn'),
  error: toStderr('error'),
};

export function withFields(logger: Logger, bound: Fields): JobLogger {
  const at =
    (level: Level) =>
    (first: string | Fields, message = ''): void => {
      if (typeof first === 'string') logger[level]?.(bound, first);
      else logger[level]?.({ ...bound, ...(first instanceof Error ? { err: first } : first) }, message);
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
