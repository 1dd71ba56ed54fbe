import { execFileSync } from 'node:child_process';
import { compare, printTable, times, whole } from '../lib/report.mjs';
import { withSqlite } from '../lib/scratch.mjs';

function timeInNewProcess(code) {
  const timed = `const from = performance.now(); ${code}; console.log(String(performance.now() - from));`;
  const output = execFileSync(process.execPath, ['--input-type=module', '--eval', timed], {
    cwd: new URL('..', import.meta.url),
  });
  return { ms: Number(output) };
}

export default async function run() {
  const { of, ratio } = await withSqlite(({ url }) =>
    compare(
      {
        ours: () =>
          timeInNewProcess(
            `await (await import('../dist/index.js')).connect({ url: ${JSON.stringify(url)} })`,
          ),
        bullmq: () => timeInNewProcess("await import('bullmq')"),
      },
      9,
    ),
  );
  const row = [
    'milliseconds',
    whole(of('ours', 'ms')),
    whole(of('bullmq', 'ms')),
    times(ratio('ours', 'bullmq', 'ms')),
  ];
  printTable(
    'Importing fairturn and opening SQLite, against importing BullMQ',
    ['', 'fairturn', 'BullMQ', 'fairturn to BullMQ'],
    [row],
  );
}
