// Redis servers and sentinels on loopback that can be killed, frozen and restarted, with or without a test runner.
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { killProcess, tiedToThisProcess, unusedPort } from './children.mjs';

const PROGRAM = process.env.FAIRTURN_TEST_REDIS_SERVER ?? 'redis-server';
const PORT_TRIES = 20;

/** With these flags Redis itself loses nothing when it is killed. */
export const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];

/** Stands for a port among a server's flags. `portFor` says which it got. */
export const FREE_PORT = Symbol('a free port');

export class RedisProcess {
  #template;
  #args;
  #child;

  /** `dir` must be empty, and the server's own. */
  static async start(dir, flags = []) {
    return new RedisProcess(['--dir', dir, '--save', '', ...flags]).#startAnywhere();
  }

  static async sentinel(dir, lines, flags = []) {
    const file = join(dir, 'sentinel.conf');
    writeFileSync(file, `${lines.join('\n')}\n`);
    return new RedisProcess([file, '--sentinel', '--dir', dir, ...flags]).#startAnywhere();
  }

  constructor(args) {
    this.#template = args;
  }

  portFor(flag) {
    return this.#args.includes(flag) ? Number(this.#args[this.#args.indexOf(flag) + 1]) : undefined;
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** One command, on a connection of its own. */
  async call(command, ...args) {
    const redis = new Redis({ host: '127.0.0.1', port: this.port, protocol: 2, retryStrategy: null });
    try {
      return await redis.on('error', () => {})[command](...args);
    } finally {
      redis.disconnect();
    }
  }

  signal(name) {
    this.#child.kill(name);
  }

  kill() {
    return killProcess(this.#child);
  }

  /** On the same port and files. Another program's outgoing connection may have the port for a moment. */
  async restart() {
    await this.kill();
    for (let tries = 0; !(await this.#launch()); tries++) {
      if (tries === PORT_TRIES) throw new Error(`Port ${this.port} was taken while Redis was down.`);
      await sleep(250);
    }
  }

  async #startAnywhere() {
    for (let tries = 0; tries < PORT_TRIES; tries++) {
      this.port = await unusedPort();
      this.#args = [];
      for (const arg of this.#template) this.#args.push(arg === FREE_PORT ? String(await unusedPort()) : arg);
      if (await this.#launch()) return this;
    }
    throw new Error('Redis found no free port.');
  }

  /** False if the port is taken. */
  #launch() {
    const bind = this.#args.includes('--bind') ? [] : ['--bind', '127.0.0.1'];
    const args = [...this.#args, ...bind, '--port', String(this.port)];
    const child = spawn(PROGRAM, args, { stdio: ['ignore', 'pipe', 'inherit'] });
    this.#child = tiedToThisProcess(child);
    let log = '';
    return new Promise((resolve, reject) => {
      child.on('error', reject).on('close', () => {
        if (log.includes('Address already in use')) resolve(false);
        else reject(new Error(`${PROGRAM} ended:\n${log}`));
      });
      child.stdout.on('data', (text) => {
        log = (log + text).slice(-8000);
        if (/Ready to accept connections|\+monitor master/.test(log)) resolve(true);
      });
    });
  }
}
