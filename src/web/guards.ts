import { createHash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import { auth } from 'hono/utils/basic-auth';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export function isLoopback(host: string): boolean {
  const address = host.replace(/^\[(.*)\]$/, '$1').toLowerCase();
  const family = isIP(address);
  return family === 0 ? address === 'localhost' : LOOPBACK.check(address, family === 6 ? 'ipv6' : 'ipv4');
}

/** A site can point a name of its own at 127.0.0.1, and its requests then differ from ours in `Host` alone. */
export function loopbackHostOnly(request: Request): true | Response {
  if (isLoopback(new URL(request.url).hostname)) return true;
  const advice =
    'This dashboard answers only to localhost. To reach it by another name, start it with a token.';
  return new Response(advice, { status: 403 });
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** The token comes as a bearer token, or as the password in the browser's own sign-in prompt. */
export function tokenHoldersOnly(token: string): (request: Request) => true | Response {
  return (request) => {
    const bearer = /^Bearer +(.*)$/i.exec(request.headers.get('authorization') ?? '')?.[1];
    if (timingSafeEqual(digest(bearer ?? auth(request)?.password ?? ''), digest(token))) return true;
    return new Response("Sign in with any user name, and the dashboard's token as the password.", {
      status: 401,
      headers: { 'www-authenticate': 'Basic realm="fairturn", charset="UTF-8"' },
    });
  };
}

/**
 * Whether the browser vouches that one of our own pages sent the request. Hono's `csrf` checks only requests
 * with a form's content type, and an action has no body whose type would matter.
 */
export function isSameOrigin({ headers, url }: Request): boolean {
  const site = headers.get('sec-fetch-site');
  if (site !== null) return site === 'same-origin';
  // Browsers leave that header out over plain HTTP.
  const origin = URL.parse(headers.get('origin') ?? '');
  const forwarded = headers.get('x-forwarded-host')?.split(',')[0]?.trim();
  return origin !== null && [new URL(url).host, headers.get('host'), forwarded].includes(origin.host);
}
