import { get } from 'node:http';
import { Server } from 'node:net';
import { createDashboard, serveDashboard, toNodeHandler } from 'fairturn/web';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { spawnCli } from '../support/cli.ts';
import { openClient, recordingLogger } from '../support/clients.ts';
import { waitingInputs } from '../support/jobs.ts';
import { startRedis } from '../support/redis-server.ts';
import { failJobs, listen, visitor } from './fixture.ts';

const CLEAR = { do: 'clear', queue: 'default' };

async function withOneJob(options) {
  const client = await openClient('sqlite::memory:', options);
  await client.enqueue('Job', 'kept');
  return client;
}

async function serve(client, options) {
  const dashboard = await serveDashboard(client, { port: 0, ...options });
  onTestFinished(() => dashboard.close());
  return dashboard;
}

/** `fetch` doesn't let a caller choose the Host header. */
function statusOf(url, headers) {
  return new Promise((resolve, reject) => {
    get(url, { headers, agent: false }, (response) => resolve(response.resume().statusCode)).on(
      'error',
      reject,
    );
  });
}

describe('on a port of its own', () => {
  test('it listens on loopback, and answers only to loopback names', async () => {
    const { url } = await serve(await withOneJob());
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
    for (const host of ['localhost:1', 'LOCALHOST', '127.0.0.1:1', '[::1]:1'])
      expect(await statusOf(url, { host }), host).toBe(200);
    for (const host of ['rebound.test', 'localhost.rebound.test', '127.0.0.1.rebound.test'])
      expect(await statusOf(url, { host, 'x-forwarded-host': 'localhost' }), host).toBe(403);
    expect(await statusOf(`${url}other`)).toBe(404);
  });

  test.each(['0.0.0.0', '::', '192.0.2.1', 'jobs.test'])(
    'it refuses %s without a token, before it binds',
    async (host) => {
      const bind = vi.spyOn(Server.prototype, 'listen').mockImplementation(() => {
        throw new Error('It tried to bind');
      });
      onTestFinished(() => bind.mockRestore());
      await expect(serveDashboard(await withOneJob(), { host })).rejects.toMatchObject({
        code: 'INVALID_OPTION',
        message: expect.stringContaining('Give it a token'),
      });
    },
  );

  test('a token is needed for everything, under any host name', async () => {
    const { url } = await serve(await withOneJob(), { token: 'sésame:1' });
    const basic = (password) => `Basic ${Buffer.from(`me:${password}`).toString('base64')}`;
    expect(await statusOf(url, { host: 'jobs.test', authorization: basic('sésame:1') })).toBe(200);
    for (const authorization of ['', 'Bearer ', 'Bearer wrong', basic(''), basic('sésame'), 'Basic %%%'])
      expect(await statusOf(url, { authorization }), authorization).toBe(401);
    expect(await statusOf(`${url}?asset=live.js`)).toBe(401);
  });

  test('a port that is taken is named', async () => {
    const client = await withOneJob();
    const port = Number(new URL((await serve(client)).url).port);
    await expect(serve(client, { port })).rejects.toThrow(`can't listen on port ${port}`);
  });

  test('the command takes its token from the environment, never prints it, and can be read-only', async () => {
    const args = ['web', '--url', 'sqlite::memory:', '--port', '0', '--read-only'];
    const web = spawnCli(args, { env: { FAIRTURN_WEB_TOKEN: 'hunter2' } });
    const [, url] = await web.printed(/(http:\S+)\nSign in/);
    const headers = { authorization: 'Bearer hunter2', 'sec-fetch-site': 'same-origin' };

    expect((await fetch(url)).status).toBe(401);
    expect((await fetch(url, { headers })).status).toBe(200);
    expect((await fetch(`${url}?do=pause&queue=a`, { method: 'POST', headers })).status).toBe(403);
    expect(web.stdout + web.stderr).not.toContain('hunter2');
  });
});

describe('mounted', () => {
  const answerTo = (client, authorize) =>
    createDashboard(client, { authorize })(new Request('http://app.test/jobs'));

  test('it must be told who may use it', async () => {
    const client = await withOneJob();
    for (const options of [
      undefined,
      {},
      { allowEveryone: false },
      { allowEveryone: true, authorize: () => true },
    ])
      expect(() => createDashboard(client, options)).toThrow('say who may use it');
    expect(() => createDashboard(client, { authorize: false })).toThrow('authorize must be a function');
    expect(() => createDashboard(client, { allowEveryone: true, readonly: true })).toThrow(
      'Did you mean "readOnly"?',
    );
    expect(() => createDashboard(Promise.resolve(client), { allowEveryone: true })).toThrow(
      'await connect()',
    );
  });

  test('only true lets a request in, and a response is passed on', async () => {
    const client = await withOneJob();
    expect((await answerTo(client, async () => true)).status).toBe(200);
    for (const verdict of [false, undefined, null, 'yes', 1, { user: 'me' }])
      expect((await answerTo(client, async () => verdict)).status).toBe(403);
    const redirect = await answerTo(client, () => Response.redirect('http://app.test/sign-in'));
    expect([redirect.status, redirect.headers.get('location')]).toEqual([302, 'http://app.test/sign-in']);
  });

  test('an authorize that throws lets no one in, and its error goes to the log alone', async () => {
    const logger = recordingLogger();
    const response = await answerTo(await withOneJob({ logger }), () => Promise.reject(new Error('private')));
    expect(response.status).toBe(500);
    expect(await response.text()).not.toContain('private');
    expect(logger.lines).toMatchObject([{ level: 'error', err: { message: 'private' } }]);
  });

  test("the Node adapter leaves the app's globals alone", async () => {
    const before = [Request, Response];
    const url = await listen(toNodeHandler(createDashboard(await withOneJob(), { allowEveryone: true })));
    expect((await fetch(url, { method: 'HEAD' })).status).toBe(200);
    expect((await fetch(url, { method: 'DELETE' })).status).toBe(405);
    expect([Request, Response]).toEqual(before);
  });
});

describe('a change', () => {
  test.each([
    [{}, 403],
    [{ 'content-type': 'application/json' }, 403],
    [{ origin: 'null' }, 403],
    [{ origin: 'http://other.test' }, 403],
    [{ origin: 'http://localhost:81' }, 403],
    [{ 'sec-fetch-site': 'same-site' }, 403],
    [{ 'sec-fetch-site': 'cross-site', origin: 'http://localhost' }, 403],
    [{ origin: 'http://localhost' }, 200],
    [{ 'sec-fetch-site': 'same-origin', origin: 'https://proxy.test' }, 200],
    [{ origin: 'http://proxy.test', 'x-forwarded-host': 'proxy.test, inner.test' }, 200],
  ])('with the headers %j gets %i', async (headers, status) => {
    const client = await withOneJob();
    expect((await visitor(client).post(CLEAR, headers)).status).toBe(status);
    expect(await waitingInputs(client)).toEqual(status === 200 ? [] : ['kept']);
  });

  test('is never made by a GET', async () => {
    const client = await withOneJob();
    for (const action of ['clear', 'pause']) await visitor(client).get({ ...CLEAR, do: action });
    expect(await client.queue('default').stats()).toMatchObject({ waiting: 1, paused: false });
  });

  test('is neither offered nor taken when the dashboard is read-only', async () => {
    const client = await withOneJob({ queues: { default: { dynamic: true } } });
    const [dead] = await failJobs(client, [['Error', 'no']]);
    const waiting = await client.enqueue('Job', 'too');
    const pages = [
      'page=queue&queue=default',
      `page=job&job=${waiting}`,
      `page=job&job=${dead}`,
      'page=dead',
    ];
    const reader = visitor(client, { readOnly: true });
    for (const page of pages) {
      expect((await visitor(client).get(page)).html).toMatch(/\?do=|name="do"/);
      expect((await reader.get(page)).html).not.toMatch(/\?do=|name="do"/);
    }
    expect((await reader.post(CLEAR)).status).toBe(403);
    expect(await waitingInputs(client)).toEqual(['kept', 'too']);
  });
});

test('pages have a strict policy and are not cached', async () => {
  const { headers } = await visitor(await withOneJob()).get();
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; .*frame-ancestors 'none'/);
  expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|:/);
  expect(headers.get('cache-control')).toBe('no-store');
});

test("a store that refuses or is down gives a page that says so, without the store's password", async () => {
  const server = await startRedis('--requirepass', 'hunter2');
  const visit = async (password) =>
    visitor(await openClient(`redis://:${password}@127.0.0.1:${server.port}`, { timeout: '2s' }));
  const right = await visit('hunter2');
  const pages = [await right.get(), await (await visit('hunter2-old')).get()];
  await server.kill();
  pages.push(await right.get());

  expect(pages.map(({ status }) => status)).toEqual([200, 503, 503]);
  expect(pages[2].text).toContain("The store can't be reached");
  expect(pages[2].html).toContain('data-live="true"');
  for (const { html } of pages) expect(html).not.toMatch(/hunter2|node_modules/);
  await server.start();
  await expect.poll(async () => (await right.get()).status).toBe(200);
});
