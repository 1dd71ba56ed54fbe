import type { RedisOptions } from 'ioredis';
import { FairturnError } from '../../support/errors.ts';

export interface Target {
  /** With no password. */
  readonly url: string;
  readonly options: RedisOptions;
  /** From `?prefix=`. */
  readonly prefix?: string;
}

const FORM =
  /^(?<scheme>[a-z+]+):\/\/(?:(?<user>[^:@/]*)(?::(?<password>.*))?@)?(?<hosts>[^/?@]*)(?<path>\/[^?]*)?(?<query>\?.*)?$/is;
const HOST = /^(?:\[(?<v6>[\da-f:.]+)\]|(?<name>[\w.-]*))(?::(?<port>\d{1,5}))?$/i;

/** The URL is never repeated, because a mistyped one can have its password anywhere. */
function malformed(problem: string): FairturnError {
  const forms = 'redis://[USER:PASSWORD@]HOST:PORT[/DB] or redis+sentinel://HOST:PORT,HOST:PORT/MASTER[/DB]';
  return new FairturnError('INVALID_OPTION', `The Redis URL ${problem}. Write ${forms}.`);
}

function addressOf(text: string, defaultPort: number): { host: string; port: number } {
  const parts = HOST.exec(text)?.groups;
  const port = Number(parts?.port ?? defaultPort);
  if (!parts || port < 1 || port > 65_535) throw malformed('has a bad host or port');
  return { host: parts.v6 ?? (parts.name || '127.0.0.1'), port };
}

function decoded(text: string | undefined): string | undefined {
  try {
    return text ? decodeURIComponent(text) : undefined;
  } catch {
    throw malformed('has a % that starts no escape (a literal one is %25)');
  }
}

/** `URL` can't read a list of hosts, which the Sentinel form needs. */
export function parseTarget(url: string): Target {
  const { scheme: given, user, password, hosts = '', path = '', query = '' } = FORM.exec(url)?.groups ?? {};
  if (!given) throw malformed('cannot be read');
  if (query && !/^\?prefix=[^&#]{0,256}$/.test(query))
    throw malformed("has a query other than ?prefix=TEXT (pass the driver's options as `redis`)");
  if (password?.includes('?prefix=')) throw malformed('has an @ in its prefix (write it as %40)');
  if (path.includes('@')) throw malformed('has a / in its user name (write it as %2F)');
  const scheme = given.toLowerCase();
  const segments = path.split('/').filter(Boolean);
  const master = scheme === 'redis+sentinel' ? decoded(segments.shift()) : undefined;
  if (segments.length > 1 || !/^\d*$/.test(segments[0] ?? ''))
    throw malformed('has a database that is not a number');

  const options: RedisOptions = {
    db: Number(segments[0] ?? 0),
    username: decoded(user),
    password: decoded(password),
  };
  if (scheme === 'redis+sentinel') {
    if (!master) throw malformed('names no master');
    Object.assign(options, {
      name: master,
      sentinels: hosts.split(',').map((host) => addressOf(host, 26_379)),
    });
  } else {
    if (hosts.includes(',')) throw malformed('lists several hosts, and Redis Cluster is not supported');
    Object.assign(options, addressOf(hosts, 6379), scheme === 'rediss' ? { tls: {} } : {});
  }
  // A name with no password after it may be a password, which is how redis-cli reads it.
  const shownUser = user && password ? `${user}@` : '';
  const prefix = decoded(query.slice('?prefix='.length));
  return { url: `${scheme}://${shownUser}${hosts}${path}${query}`, options, prefix };
}
