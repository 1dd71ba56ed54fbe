import { test } from 'vitest';
import { runExamples } from '../support/doc-examples.ts';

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

test.each(RUN_HERE)('the examples of %s print what they say', (page) =>
  runExamples(page, { packages: ['zod', '@photostructure', '@nestjs', 'reflect-metadata', 'fastify'] }),
);
