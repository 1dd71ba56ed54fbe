import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const packagesIn = (lockfile) =>
  existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, 'utf8')).packages : {};

/** Runs `npm ci` in `folder`, unless what is installed there matches its lockfile. */
export function installPackages(folder) {
  const installed = packagesIn(join(folder, 'node_modules/.package-lock.json'));
  const isMissing = ([path, { version, optional, extraneous }]) =>
    path.startsWith('node_modules/') && !optional && !extraneous && installed[path]?.version !== version;
  if (!Object.entries(packagesIn(join(folder, 'package-lock.json'))).some(isMissing)) return;

  console.error(`Installing packages in ${folder}`);
  const command = 'npm ci --include=dev --ignore-scripts --no-audit --no-fund';
  if (spawnSync(command, { cwd: folder, shell: true, stdio: ['ignore', 2, 2] }).status === 0) return;
  console.error(`Could not install the packages. In ${folder}, run: ${command}`);
  process.exit(1);
}
