import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fillAndDrain, withAgents } from '../lib/agents.mjs';
import { compare, printTable, times, whole } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

const BENCH = new URL('..', import.meta.url);

export default function run() {
  if (!existsSync(new URL('node_modules/better-sqlite3/build/Release/better_sqlite3.node', BENCH))) {
    console.error("Building plainjob's driver, which can take two minutes");
    execSync('npm rebuild better-sqlite3', { cwd: BENCH, stdio: ['ignore', 2, 2] });
  }
  return withAgents(['fairturn', 'plainjob'], async (ours, plainjob) => {
    const rows = [];
    for (const concurrency of [1, 10, 100]) {
      const measure = (agent) => () =>
        withSqlite((store) => fillAndDrain([agent], { ...store, concurrency, count: 15_000 }));
      const { of, ratio } = await compare({ ours: measure(ours), plainjob: measure(plainjob) });
      rows.push([
        `concurrency ${concurrency}`,
        whole(of('ours', 'rate')),
        whole(of('plainjob', 'rate')),
        times(ratio('ours', 'plainjob', 'rate')),
      ]);
    }
    printTable('Drain on SQLite, jobs a second', ['', 'fairturn', 'plainjob', 'fairturn to plainjob'], rows);
  });
}
