// Postgres servers and poolers on loopback that can be crashed and restarted, with or without a test runner.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { PGBOUNCER, postgresProgram } from '../../scripts/install-programs.mjs';
import { killProcess, tiedToThisProcess, unusedPort } from './children.mjs';

const PORT_TRIES = 20;
export const PASSWORD = 'not-to-be-shown';

/** For a server that is never crashed. */
export const QUICK = { fsync: 'off', full_page_writes: 'off', wal_level: 'minimal', max_wal_senders: 0 };

/** Neither program runs as root. */
function homeOfItsOwn() {
  const cwd = mkdtempSync(join(tmpdir(), 'fairturn-postgres-'));
  if (process.getuid?.() !== 0) return { cwd };
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  chownSync(cwd, uid, gid);
  return { cwd, uid, gid };
}

/** One statement, or several with no values, on a connection of its own. Gives the rows of the last. */
export async function sql(url, text, values) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

class Daemon {
  home = homeOfItsOwn();
  #child;

  get url() {
    return `postgres://postgres:${PASSWORD}@127.0.0.1:${this.port}/postgres`;
  }

  get pid() {
    return this.#child.pid;
  }

  sql(text, values) {
    return sql(this.url, text, values);
  }

  /** To Postgres this signal is a crash: it writes nothing more, and recovers from its log. */
  async kill() {
    const child = this.#child;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    await (this instanceof PgBouncer ? killProcess(child) : child.kill('SIGQUIT') && once(child, 'exit'));
  }

  /** On the same port and files. Another program's outgoing connection may have the port for a moment. */
  async restart() {
    await this.kill();
    for (let tries = 0; !(await this.#launch()); tries++) {
      if (tries === PORT_TRIES) throw new Error(`Port ${this.port} was taken while the server was down.`);
      await sleep(250);
    }
  }

  async remove() {
    await this.kill();
    // A thousand files take seconds on a busy disk, and other tests share the event loop.
    await rm(this.home.cwd, { recursive: true, force: true, maxRetries: 3 });
  }

  async startAnywhere() {
    for (let tries = 0; tries < PORT_TRIES; tries++) {
      this.port = await unusedPort();
      if (await this.#launch()) return this;
    }
    throw new Error('The server found no free port.');
  }

  /** False if the port is taken. `log` then has the end of what it has said. */
  #launch() {
    const [program, ...args] = this.command();
    const env = { ...process.env, LC_ALL: 'C' };
    const child = spawn(program, args, { ...this.home, env, stdio: ['ignore', 'ignore', 'pipe'] });
    this.#child = tiedToThisProcess(child);
    this.log = '';
    return new Promise((resolve, reject) => {
      child.on('error', reject).on('close', () => {
        if (/already in use|could not bind/.test(this.log)) resolve(false);
        else reject(new Error(`${program} ended:\n${this.log}`));
      });
      child.stderr.on('data', (text) => {
        this.log = (this.log + text).slice(-20_000);
        if (/ready to accept (read.only )?connections|process up/.test(this.log)) resolve(true);
      });
    });
  }
}

export class PostgresProcess extends Daemon {
  /** With no `settings`, it has the durable defaults. Its superuser needs no password on loopback, and other users do. */
  static async start(settings = {}) {
    const server = Object.assign(new PostgresProcess(), { settings });
    await server.#run(
      'initdb',
      '-D',
      'data',
      '-U',
      'postgres',
      '-E',
      'UTF8',
      '--locale=C',
      '--no-sync',
      '-A',
      'trust',
    );
    const rules = ['all postgres', 'replication postgres'].map((who) => `host ${who} 127.0.0.1/32 trust\n`);
    writeFileSync(
      join(server.home.cwd, 'data/pg_hba.conf'),
      `${rules.join('')}host all all 127.0.0.1/32 scram-sha-256\n`,
    );
    return server.startAnywhere();
  }

  async replica() {
    const replica = Object.assign(new PostgresProcess(), { settings: this.settings });
    await replica.#run('pg_basebackup', '-D', 'data', '-d', this.url, '-R', '--checkpoint=fast', '--no-sync');
    return replica.startAnywhere();
  }

  command() {
    const settings = {
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      port: this.port,
      ...this.settings,
    };
    const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    return [postgresProgram('postgres'), '-D', 'data', ...flags];
  }

  #run(program, ...args) {
    return promisify(execFile)(postgresProgram(program), args, this.home);
  }
}

/** In transaction mode, with few server connections, so that one client's statements reach several. */
export class PgBouncer extends Daemon {
  static start(upstreamPort) {
    return Object.assign(new PgBouncer(), { upstreamPort }).startAnywhere();
  }

  command() {
    const lines = [
      '[databases]',
      `* = host=127.0.0.1 port=${this.upstreamPort} user=postgres`,
      '[pgbouncer]',
      'listen_addr = 127.0.0.1',
      `listen_port = ${this.port}`,
      'unix_socket_dir =',
      'auth_type = any',
      'pool_mode = transaction',
      'default_pool_size = 8',
      'max_client_conn = 500',
      'server_round_robin = 1',
      'server_login_retry = 1',
      // Each test has a schema of its own, and a server process keeps every function that it has run.
      'server_lifetime = 20',
    ];
    writeFileSync(join(this.home.cwd, 'pgbouncer.ini'), `${lines.join('\n')}\n`);
    return [PGBOUNCER, 'pgbouncer.ini'];
  }
}
