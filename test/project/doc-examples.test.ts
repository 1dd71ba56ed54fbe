// Runs the examples of the manual's core pages. A block that starts with an import, or with a file's name,
// begins a program; any other goes on with the one before. A `// →` comment is a line that it must print,
// and a `# →` comment under a command is one of the lines that the command prints.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const RUN_HERE = [
  'README.md',
  'docs/getting-started.md',
  'docs/ordering.md',
  'docs/api.md',
  'docs/bullmq.md',
  'docs/nestjs.md',
  'docs/fastify.md',
  'docs/bulk-inserts.md',
  'docs/run-once.md',
  'docs/debounce.md',
  'docs/ordered-events.md',
  'docs/schedules.md',
  'docs/flows.md',
  'docs/history.md',
  'docs/progress.md',
];

const read = (page) => readFileSync(join(ROOT, page), 'utf8');

function stepsOf(page) {
  const steps = [];
  for (const [, language, code] of read(page).matchAll(/^```(js|ts|sh|yaml)\n(.*?)^```/gms)) {
    const file = /^(?:\/\/|#) (\S+\.(?:ts|yml))\n/.exec(code)?.[1];
    if (language === 'sh')
      steps.push(
        ...[...code.matchAll(/^npx fairturn (.*)$(?:\n# → (.*))?/gm)].map(([, line, prints]) => ({
          command: line.split(' '),
          prints,
        })),
      );
    else if (file || code.startsWith('import'))
      steps.push({ file: file ?? `example-${steps.length}.mjs`, code });
    else steps.at(-1).code += code;
  }
  return steps;
}

function projectFolder() {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/fairturn'));
  for (const name of ['zod', '@photostructure', '@nestjs', 'reflect-metadata', 'fastify'])
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  return folder;
}

test.each(RUN_HERE)('the examples of %s print what they say', async (page) => {
  const cwd = projectFolder();
  const node = (...args) => promisify(execFile)(process.execPath, args, { cwd });
  const steps = stepsOf(page);
  expect(steps).not.toEqual([]);
  for (const { command, prints, file, code } of steps) {
    if (command) {
      const { stdout } = await node(join(ROOT, 'dist/cli/main.js'), ...command);
      if (prints) expect(stdout.split('\n')).toContain(prints);
      continue;
    }
    writeFileSync(join(cwd, file), code);
    if (file.endsWith('.yml')) continue;
    const { stdout } = await (file.endsWith('.ts')
      ? node(join(ROOT, 'node_modules/.bin/jiti'), file)
      : node(file));
    const promised = [...code.matchAll(/^\/\/ → (.*)$/gm)].map(([, line]) => line);
    expect(stdout.split('\n').filter(Boolean)).toEqual(promised);
  }
});
