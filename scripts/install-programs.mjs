import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** Debian keeps the server's programs off the PATH, in a folder for each version. */
export function postgresProgram(name) {
  const chosen = process.env.FAIRTURN_TEST_POSTGRES_BIN;
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => b - a) : [];
  const newest = versions
    .map((version) => join(DEBIAN_POSTGRES, version, 'bin'))
    .find((bin) => existsSync(join(bin, 'postgres')));
  return join(chosen ?? newest ?? '', name);
}

export const PGBOUNCER = process.platform === 'linux' ? '/usr/sbin/pgbouncer' : 'pgbouncer';

/** Each Debian package, with a command that succeeds when the program is there. */
const commands = () => ({
  'redis-server': [process.env.FAIRTURN_TEST_REDIS_SERVER ?? 'redis-server', '--version'],
  postgresql: [postgresProgram('postgres'), '--version'],
  pgbouncer: [PGBOUNCER, '--version'],
  openssl: ['openssl', 'version'],
  sqlite3: ['sqlite3', '-version'],
  ruby: ['ruby', '--version'],
  'ruby-sidekiq': ['ruby', '-e', 'gem "sidekiq"'],
  'ruby-activejob': ['ruby', '-e', 'gem "activejob"'],
  prometheus: ['promtool', '--version'],
  chromium: [process.env.FAIRTURN_TEST_CHROMIUM ?? 'chromium', '--version'],
});

const succeeds = ([program, ...args], options) =>
  spawnSync(program, args, { stdio: 'ignore', ...options }).status === 0;

/** Installs those of the packages that are missing. By default, all that the tests need. */
export function installPrograms(names = Object.keys(commands())) {
  const findMissing = () => names.filter((name) => !succeeds(commands()[name]));
  const wanted = findMissing();
  if (wanted.length === 0) return;

  console.error(`Installing ${wanted.join(', ')}`);
  const asRoot = process.getuid?.() === 0 ? [] : ['sudo', '--non-interactive'];
  const apt = (...args) =>
    succeeds([...asRoot, 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq', ...args], {
      stdio: ['ignore', 'ignore', 2],
    });
  apt('update');
  apt('install', '--yes', '--no-install-recommends', ...wanted);

  const missing = findMissing();
  if (missing.length === 0) return;
  console.error(
    `Could not install ${missing.join(', ')}. On Debian or Ubuntu, run:\n\n  sudo apt-get install ${missing.join(' ')}\n`,
  );
  process.exit(1);
}
