// Makes a fresh clone ready: installs the packages that are missing, then builds.
// With --test-programs, it also installs the servers and programs that the tests start.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { installPackages } from './install-packages.mjs';
import { installPrograms } from './install-programs.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));

installPackages(root);
if (process.argv.includes('--test-programs')) {
  installPrograms();
  installPackages(fileURLToPath(new URL('../test/postgres/orms', import.meta.url)));
}
process.exit(spawnSync(process.execPath, ['scripts/build.mjs'], { cwd: root, stdio: 'inherit' }).status ?? 1);
