import { toError } from '../../support/describe.ts';
import { FairturnError, StoreError } from '../../support/errors.ts';

const BUSY = 5;
const READONLY = 8;
const IOERR = 10;
const CORRUPT = 11;
const FULL = 13;
const CANTOPEN = 14;
const PROTOCOL = 15;
const NOTADB = 26;

/** SQLite's primary result code, without the extended bits. */
function resultCode(error: unknown): number {
  return Number((error as { errcode?: number } | null)?.errcode) & 0xff;
}

export function isBusy(error: unknown): boolean {
  return resultCode(error) === BUSY || resultCode(error) === PROTOCOL;
}

export function notOurs(path: string, cause?: unknown): FairturnError {
  const message = `${path} is not a fairturn database, and was left as it is. Point the URL at another file.`;
  return new FairturnError('STORE_FORMAT', message, { cause });
}

/** A failed transaction is rolled back, so none of these leaves any doubt about what was stored. */
export function explained(cause: unknown, path: string): FairturnError {
  if (cause instanceof FairturnError) return cause;
  const said = toError(cause).message;
  switch (resultCode(cause)) {
    case NOTADB:
      return notOurs(path, cause);
    case BUSY:
    case PROTOCOL:
      return new StoreError(
        'STORE_UNAVAILABLE',
        `Another process has kept ${path} locked. Find it, or raise timeout.`,
        { cause },
      );
    case FULL:
    case IOERR:
      return new StoreError('STORE_FULL', `Cannot write to ${path} (${said}). Free some space on its disk.`, {
        cause,
      });
    case CORRUPT:
      return new StoreError('STORE_FORMAT', `${path} is damaged (${said}). Restore it from a backup.`, {
        cause,
      });
    case READONLY:
    case CANTOPEN:
      return new StoreError(
        'STORE_REFUSED',
        `Cannot open ${path} for writing (${said}). Check that its folder exists, and that both are writable.`,
        { cause },
      );
    default:
      return new StoreError('STORE_REFUSED', `SQLite failed on ${path}: ${said}`, { cause });
  }
}
