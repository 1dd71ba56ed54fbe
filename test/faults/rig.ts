// Servers, clients and processes that belong to one test. Unlike those in ../support, these work in concurrent tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect } from 'fairturn';
import { test as base, vi } from 'vitest';
import { killProcess } from '../chaos/children.mjs';
import { PostgresProcess } from '../chaos/postgres.mjs';
import { LossyProxy } from '../chaos/proxy.mjs';
import { RedisProcess } from '../chaos/redis.mjs';
import { staysLocked } from '../chaos/sqlite.mjs';
import { recordingLogger } from '../support/clients.ts';
import { newPostgresStore } from '../support/postgres.ts';

export const STORES = ['SQLite', 'Redis', 'Postgres'];
export const SERVERS = ['Redis', 'Postgres'];

/** Resolves to the first truthy result of `read`. */
export const until = (read) => vi.waitUntil(read, { timeout: 45_000, interval: 10 });

export const programPath = (name) => fileURLToPath(new URL(`programs/${name}.mjs`, import.meta.url));

/** A recovery that takes this long has waited for a lease or a failure detector, and not just for a busy machine. */
export const PROMPTLY_MS = 10_000;

export async function timed(work) {
  const from = performance.now();
  const value = await work.catch((error) => error);
  return { value, ms: performance.now() - from };
}

class Rig {
  #root = realpathSync(mkdtempSync(join(tmpdir(), 'fairturn-fault-')));
  #cleanups = [() => rm(this.#root, { recursive: true, force: true, maxRetries: 3 })];

  folder() {
    return mkdtempSync(join(this.#root, 'part-'));
  }

  async redis(...flags) {
    return this.#owned(await RedisProcess.start(this.folder(), flags), (server) => server.kill());
  }

  /** A server of its own, for a test that harms it. */
  async postgres(settings) {
    return this.#owned(await PostgresProcess.start(settings), (server) => server.remove());
  }

  async sentinel(...lines) {
    return this.#owned(await RedisProcess.sentinel(this.folder(), lines), (server) => server.kill());
  }

  async proxy(server) {
    return this.#owned(await LossyProxy.start(server.port), (proxy) => proxy.close());
  }

  /** The URL of an empty store. */
  async store(kind, way) {
    if (kind === 'Postgres') return this.#owned(newPostgresStore(way), (store) => store.drop()).url;
    return kind === 'Redis' ? (await this.redis()).url : `sqlite:${join(this.folder(), 'jobs.db')}`;
  }

  /** An empty store on a server, with a client that reaches it through a proxy and one that is `direct`. */
  async behindProxy(kind, options, way) {
    const url = await this.store(kind, way);
    const proxy = await this.proxy({ port: Number(new URL(url).port) });
    return {
      url,
      proxy,
      direct: await this.client(url),
      client: await this.client(proxy.wayTo(url), options),
    };
  }

  /** A client whose `log` holds its log lines. */
  async client(url, options = {}) {
    const logger = recordingLogger();
    const client = this.#owned(await connect({ url, logger, ...options }), (opened) => opened.close());
    return Object.assign(client, { log: logger.lines });
  }

  /** A worker in this process, whose `heard` holds its events by name. */
  async worker(client, options) {
    const worker = this.#owned(await client.work(options), (running) => running.stop({ timeout: 0 }));
    const heard = { completed: [], failed: [], dead: [], error: [] };
    for (const [name, events] of Object.entries(heard)) worker.on(name, (event) => events.push(event));
    return Object.assign(worker, { heard });
  }

  /** Runs a script from ./programs. `notes(what)` gives what it has written down so far. */
  process(script, settings, { command = [process.execPath] } = {}) {
    const journal = join(this.folder(), 'journal');
    writeFileSync(journal, '');
    const args = [...command.slice(1), script, JSON.stringify({ ...settings, journal })];
    const child = this.#owned(
      spawn(command[0], args, { stdio: ['ignore', 'inherit', 'inherit'] }),
      killProcess,
    );
    const notes = (what) =>
      readFileSync(journal, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter((note) => note.what === what);
    const exited = once(child, 'exit').then(([code, signal]) => signal ?? code);
    return Object.assign(child, { notes, exited, names: (what) => notes(what).map(({ name }) => name) });
  }

  workerProcess(url, work = {}, more = {}) {
    return this.process(programPath('worker'), { url, work, ...more });
  }

  /** Stops a process, though not while it holds SQLite's lock, which would stop every other too. */
  async freeze(child, url) {
    await until(async () => {
      child.kill('SIGSTOP');
      if (!url.startsWith('sqlite:') || !(await staysLocked(url))) return true;
      child.kill('SIGCONT');
      return false;
    });
  }

  async dispose() {
    for (const cleanUp of this.#cleanups.toReversed()) await cleanUp();
  }

  #owned(thing, cleanUp) {
    this.#cleanups.push(() => cleanUp(thing));
    return thing;
  }
}

export const test = base.extend({
  // oxlint-disable-next-line no-empty-pattern -- Vitest reads a fixture's needs from this pattern.
  rig: async ({}, use) => {
    const rig = new Rig();
    await use(rig);
    await rig.dispose();
  },
});

export const range = (length) => Array.from({ length }, (_, index) => index);
export const itemsOf = (inputs) => inputs.map((input) => ({ input }));
export const deadJobs = async (client) => (await client.jobs({ state: 'dead' })).jobs;
export const logged = (client, pattern) => client.log.filter(({ message }) => pattern.test(message));
