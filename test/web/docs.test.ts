import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { spawnCli, spawnProgram } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const page = readFileSync('docs/dashboard.md', 'utf8');
const [express, hono, next] = [...page.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);

/** For each example: how its app is made, and the Node listener that then serves it. */
const APPS = [
  ['Express', express, '(await import("express")).default()', 'app'],
  ['Hono', hono, 'new (await import("hono")).Hono()', 'getRequestListener(app.fetch)'],
  ["Next's route handler", next, 'null', 'getRequestListener((request) => example[request.method](request))'],
];

function writeApp(example, app, listener) {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve('.'), join(folder, 'node_modules/fairturn'));
  for (const name of ['express', 'hono', '@hono'])
    symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name));
  const files = {
    'package.json': '{ "type": "module" }',
    'example.js': example,
    'app.js': `
      import { connect } from 'fairturn';
      export const client = await connect({ url: 'sqlite::memory:' });
      export const app = ${app};
      export const isAdmin = (request) => request.headers.get('cookie') === 'admin';
      export const requireAdmin = (req, res, next) => (req.headers.cookie === 'admin' ? next() : res.sendStatus(403));`,
    'main.js': `
      import { createServer } from 'node:http';
      import { getRequestListener } from '@hono/node-server';
      import { app } from './app.js';
      import * as example from './example.js';
      const server = createServer(${listener}).listen(0, '127.0.0.1', () => console.log('port', server.address().port));`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

test.each(APPS)('the example for %s serves admins and no one else', async (_, example, app, listener) => {
  const server = spawnProgram(process.execPath, ['main.js'], { cwd: writeApp(example, app, listener) });
  const origin = `http://127.0.0.1:${(await server.printed(/port (\d+)\n/))[1]}`;
  const url = `${origin}/admin/jobs`;
  const headers = { cookie: 'admin', origin };

  expect((await fetch(url)).status).toBe(403);
  expect((await fetch(`${url}?do=pause&queue=mail`, { method: 'POST', headers })).status).toBe(200);
  const overview = await (await fetch(url, { headers })).text();
  expect(overview).toContain('1 queue needs attention');
  const style = await fetch(new URL(/href="(\?asset=style.css)/.exec(overview)[1], url), { headers });
  expect(style.headers.get('content-type')).toMatch(/^text\/css/);
});

test('the command on the page serves the dashboard until it is interrupted', async () => {
  const args = /^npx fairturn (web .*)$/m.exec(page)[1].split(' ');
  const web = spawnCli([...args, '--port', '0']);
  const [url] = await web.printed(/http:\/\/127\.0\.0\.1:\d+\//);

  expect(await (await fetch(url)).text()).toContain('No queues yet');
  web.kill('SIGINT');
  expect(await web.exited).toMatchObject({ status: 0, stderr: '' });
});
