import { spawnSync } from 'node:child_process';

/** Each Debian package, with a command that succeeds when the program is there. */
export const TEST_PROGRAMS = {
  'redis-server': [process.env.FAIRTURN_TEST_REDIS_SERVER ?? 'redis-server', '--version'],
  openssl: ['openssl', 'version'],
  sqlite3: ['sqlite3', '-version'],
  ruby: ['ruby', '--version'],
  'ruby-sidekiq': ['ruby', '-e', 'gem "sidekiq"'],
  'ruby-activejob': ['ruby', '-e', 'gem "activejob"'],
  prometheus: ['promtool', '--version'],
  chromium: [process.env.FAIRTURN_TEST_CHROMIUM ?? 'chromium', '--version'],
};

const succeeds = ([program, ...args], options) =>
  spawnSync(program, args, { stdio: 'ignore', ...options }).status === 0;

export function installPrograms(programs) {
  const findMissing = () => Object.keys(programs).filter((name) => !succeeds(programs[name]));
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
