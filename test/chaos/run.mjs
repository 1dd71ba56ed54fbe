// npm run chaos -- [--store sqlite|redis|postgres|cluster] [--jobs N] [--faults N] [--seed N] [--plant WRONG] [--mixed]
import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { installPrograms } from '../../scripts/install-programs.mjs';
import { buildReleased } from '../upgrade/released.mjs';
import { runChaos } from './chaos.mjs';
import { FAULTS } from './faults.mjs';
import { PLANTS } from './plants.mjs';

function wholeNumber(text) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

const {
  store: only,
  mixed,
  ...options
} = program
  .name('npm run chaos --')
  .addOption(new Option('--store <kind>', 'default: one after the other').choices(Object.keys(FAULTS)))
  .option('--jobs <count>', 'how many jobs the store must accept', wholeNumber, 100_000)
  .option('--faults <count>', 'how many faults must hit', wholeNumber, 200)
  .option('--seed <number>', 'chooses the jobs and the faults', wholeNumber, randomInt(1e6))
  .addOption(new Option('--plant <wrong>', 'show that the audit catches it').choices(Object.keys(PLANTS)))
  .option('--mixed', 'half of the processes run the first release')
  .parse()
  .opts();
const stores = only ? [only] : mixed ? ['sqlite', 'redis'] : Object.keys(FAULTS);
if (mixed && ['cluster', 'postgres'].includes(only))
  program.error(`The first release has no ${only}. Leave out --mixed.`);
if (mixed) options.otherLibrary = buildReleased();

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

function list(counts) {
  for (const [name, count] of Object.entries(counts)) console.log(`${String(count).padStart(11)}  ${name}`);
}

function print(title, counts) {
  console.log(`  ${title}: ${Object.values(counts).reduce((sum, count) => sum + count, 0)}`);
  list(counts);
}

for (const store of stores) {
  if (store !== 'sqlite') installPrograms([store === 'postgres' ? 'postgresql' : 'redis-server']);
  console.log(`${store}, seed ${options.seed}`);
  const folder = mkdtempSync(join(tmpdir(), 'fairturn-chaos-'));
  const fromMs = Date.now();
  const { failures, jobs, flows, faults, repeats, takenForPoison, sequenced } = await runChaos({
    ...options,
    store,
    folder,
  });
  print('Jobs, by the last that their producer knew', jobs);
  console.log('  Flows');
  list(flows);
  print('Faults', faults);
  print('Further runs, by cause', repeats);
  console.log(`  Taken for poison: ${takenForPoison}`);
  console.log(`  Jobs checked against the one before in their sequence: ${sequenced}`);
  if (failures.length === 0) {
    console.log(
      `  Passed in ${Math.round((Date.now() - fromMs) / 1000)} s: nothing lost, wrong, out of order or left behind, and no run unexplained.`,
    );
    rmSync(folder, { recursive: true });
  } else {
    console.log(
      [`  FAILED. The ledger in ${folder} shows ${failures.length}:`, ...failures.slice(0, 20)].join(
        '\n    ',
      ),
    );
    process.exitCode = 1;
  }
}
