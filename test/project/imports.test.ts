import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as fairturn from 'fairturn';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));

/** As in docs/architecture.md. A folder may import those after it. */
const LAYERS = [
  'cli',
  'web',
  'metrics',
  'simulation',
  'testing',
  'config',
  'loader',
  'index.ts',
  'client',
  'worker',
  'flow',
  'store',
  'job',
  'scheduling',
  'support',
];

const imports = readdirSync(SOURCE, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    [
      ...readFileSync(join(SOURCE, file), 'utf8').matchAll(/(?:from |import |import\(\s*)'(\.[^']+\.ts)'/g),
    ].map(([, target]) => ({
      from: file.split(sep),
      to: join(dirname(file), target).split(sep),
    })),
  );
const offenders = (isWrong) =>
  imports.filter(isWrong).map(({ from, to }) => `${from.join('/')} -> ${to.join('/')}`);

test('imports run one way', () => {
  expect(new Set(imports.map(({ from }) => from[0]))).toEqual(new Set(LAYERS));
  expect(offenders(({ from, to }) => LAYERS.indexOf(to[0]) < LAYERS.indexOf(from[0]))).toEqual([]);
});

/** One circle for each import that closes one. */
function circlesIn(edges) {
  const circles = [];
  const seen = new Set();
  const visit = (file, trail) => {
    if (trail.includes(file)) circles.push([...trail.slice(trail.indexOf(file)), file].join(' -> '));
    if (seen.has(file)) return;
    seen.add(file);
    for (const { from, to } of edges) if (from.join('/') === file) visit(to.join('/'), [...trail, file]);
  };
  for (const { from } of edges) visit(from.join('/'), []);
  return circles;
}

// The linter's rule passes over imports of types, and dynamic ones.
test('no files import each other in a circle', () => {
  expect(circlesIn(imports)).toEqual([]);
  const [{ from, to }] = imports;
  expect(circlesIn([...imports, { from: to, to: from }])).not.toEqual([]);
});

test('a worker sees only its own side of the seam, and no store sees another', () => {
  const isInAStore = (path) => path[0] === 'store' && path.length > 2;
  expect(
    offenders(({ from, to }) => from[0] === 'worker' && (isInAStore(to) || to[1] === 'inspection.ts')),
  ).toEqual([]);
  expect(offenders(({ from, to }) => isInAStore(from) && isInAStore(to) && from[1] !== to[1])).toEqual([]);
});

test('the package exports these values and no others', () => {
  expect(Object.keys(fairturn).sort()).toEqual([
    'EnqueueError',
    'FairturnError',
    'PermanentError',
    'connect',
    'defineJob',
    'fairShare',
    'strictPriority',
    'weightedRoundRobin',
  ]);
});
