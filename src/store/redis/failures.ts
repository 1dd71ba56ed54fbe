import { toError } from '../../support/describe.ts';
import { FairturnError, StoreError } from '../../support/errors.ts';

/** The server is there, but is not one that can take the call now. */
const NOT_NOW = /^(READONLY|LOADING|MASTERDOWN|BUSY|TRYAGAIN|NOREPLICAS)\b|max number of clients/;
const FULL = /^(OOM|MISCONF)\b/;
const DENIED = /^(NOAUTH|WRONGPASS|NOPERM)\b|AUTH|'auth'|DB index/;

/** `wasSent` says whether the call went out before the failure. */
export function explained(cause: unknown, url: string, wasSent: boolean): FairturnError {
  if (cause instanceof FairturnError) return cause;
  const { name, message } = toError(cause);
  // The driver's own error carries the command's arguments, which can be a password or a user's data.
  // So does a server's answer to a command that it doesn't know.
  const said = message.split(', with args')[0] || String((cause as { code?: string }).code);
  const unreachable = (maybeApplied: boolean): StoreError =>
    new StoreError(
      'STORE_UNAVAILABLE',
      `Cannot reach ${url} (${said}). Check that it is running, and the URL.`,
      { maybeApplied },
    );

  if (name !== 'ReplyError') return unreachable(wasSent);
  if (NOT_NOW.test(said)) return unreachable(false);
  if (FULL.test(said)) {
    return new StoreError(
      'STORE_FULL',
      `${url} has no room (${said}). Let workers drain it, or give it more.`,
    );
  }
  if (DENIED.test(said)) {
    return new StoreError(
      'STORE_REFUSED',
      `${url} refused this client (${said}). Check the URL's user, password and database.`,
    );
  }
  return new StoreError('STORE_REFUSED', `${url} refused a call: ${said}`, { maybeApplied: wasSent });
}
