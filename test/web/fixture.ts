import { once } from 'node:events';
import { createServer } from 'node:http';
import { defineJob } from 'fairturn';
import { createDashboard } from 'fairturn/web';
import { onTestFinished } from 'vitest';
import { connectWithClock } from '../../dist/client/connect.js';
import { drain, recordingLogger } from '../support/clients.ts';

export const items = (length, options = {}) => Array.from({ length }, (_, input) => ({ input, ...options }));

/** A client for a dashboard whose clock runs, and can be put forward with `skip(ms)`. */
export async function skippingClient(url) {
  let skippedMs = 0;
  const clock = { now: () => Date.now() + skippedMs, after: () => () => {} };
  const client = await connectWithClock({ url, logger: recordingLogger() }, clock);
  onTestFinished(() => client.close());
  return { client, skip: (ms) => (skippedMs += ms) };
}

/** Text that would break out of an element, an attribute or a query, if it were ever taken for anything but text. */
export const markup = (label) => `${label}"'><img src=x onerror=alert(1)></script>&amp;#?/..`;

/** Serves a Node request listener on loopback until the test ends. Resolves to its origin. */
export async function listen(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

const ENTITIES = { lt: '<', gt: '>', quot: '"', '#39': "'", amp: '&' };
const unescaped = (text) => text.replace(/&(lt|gt|quot|#39|amp);/g, (_, name) => ENTITIES[name]);

/** Calls the handler with no server. A page has its `status`, its `html`, the `text` of its body, and `link(pattern)`. */
export function visitor(client, options = {}) {
  const handler = createDashboard(client, { allowEveryone: true, ...options });
  const send = async (query, init) => {
    const response = await handler(new Request(`http://localhost/?${new URLSearchParams(query)}`, init));
    const html = await response.text();
    const body = html.slice(html.indexOf('<main'));
    const text = unescaped(body.replace(/<[^>]*>/g, ' ')).replace(/\s+/g, ' ');
    const link = (label) => unescaped(new RegExp(`href="([^"]*)"[^>]*>${label}<`).exec(body)[1]);
    return { status: response.status, headers: response.headers, html, text, link };
  };
  return {
    get: (query = {}) => send(query),
    post: (query, headers = { 'sec-fetch-site': 'same-origin' }) => send(query, { method: 'POST', headers }),
  };
}

/** Runs a job for each `[errorName, message]`, which fails with that error. Resolves to their ids. */
export async function failJobs(client, errors, options = {}) {
  const job = defineJob({
    name: 'Fail',
    queue: 'failing',
    retry: 0,
    ...options,
    run([name, message]) {
      throw Object.assign(new Error(message), { name });
    },
  });
  const ids = await client.enqueueMany(
    job,
    errors.map((input) => ({ input })),
  );
  await drain(client, { jobs: [job], maxBlock: 0, concurrency: Math.ceil(errors.length / 10) });
  return ids;
}

export async function jobsIn(client, state) {
  return (await client.jobs({ state, limit: 1000 })).jobs;
}
