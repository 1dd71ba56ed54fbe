// What a handler logged under `keepLogs` rides in the job's payload, and so lasts as long as the job does.
import type { Fields, Level } from '../support/logger.ts';
import { isRecord } from '../support/objects.ts';
import { plainCopy } from '../support/plain-copy.ts';
import { packed, unpackedList } from './packed.ts';
import type { Job } from './payload.ts';
import type { Edits } from './payload-editor.ts';

const MOST = { lines: 200, bytes: 64 * 1024 };
/** For a line's message, and again for its fields. Even if each needs an escape, the line fits. */
const MOST_CHARACTERS = 4000;

export interface LogLine {
  at: Date;
  level: Level;
  message: string;
  fields?: Record<string, unknown>;
}

type StoredLine = Omit<LogLine, 'at'> & { readonly at: number };

/** The latest lines, each as JSON text. */
export class LogLines {
  readonly #lines: string[] = [];
  #bytes = 0;

  write(at: number, level: Level, message: string, fields: Fields | undefined): void {
    const copy = fields && plainCopy(fields, MOST_CHARACTERS);
    const line = { at, level, message: plainCopy(message, MOST_CHARACTERS) };
    this.#add(
      JSON.stringify(isRecord(copy) && Object.keys(copy).length > 0 ? { ...line, fields: copy } : line),
    );
  }

  /** Puts them after those that the job has. */
  addedTo(job: Job): Edits {
    const all = new LogLines();
    for (const line of storedIn(job)) all.#add(JSON.stringify(line));
    for (const line of this.#lines) all.#add(line);
    return { fairturn_logs: packed(`[${all.#lines.join(',')}]`) };
  }

  #add(line: string): void {
    this.#lines.push(line);
    this.#bytes += sizeOf(line);
    while (this.#lines.length > MOST.lines || this.#bytes > MOST.bytes)
      this.#bytes -= sizeOf(this.#lines.shift() as string);
  }
}

/** With room for its comma, and for its time to be written as a date. */
function sizeOf(line: string): number {
  return Buffer.byteLength(line) + 16;
}

function storedIn(job: Job): StoredLine[] {
  return unpackedList(job.fields.fairturn_logs).filter(
    (line): line is StoredLine =>
      isRecord(line) &&
      typeof line.at === 'number' &&
      [line.level, line.message].every((text) => typeof text === 'string'),
  );
}

export function logsOf(job: Job): LogLine[] {
  return storedIn(job).map((line) => ({ ...line, at: new Date(line.at) }));
}
