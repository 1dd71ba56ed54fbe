import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { test } from 'vitest';
import { runExamples } from '../support/doc-examples.ts';
import { newDatabase } from '../support/postgres.ts';

const from = fileURLToPath(new URL('orms', import.meta.url));

test('the examples of docs/guides/transactions.md print what they say', async () => {
  // Prisma would otherwise look for a newer version of itself, and download its engine for migrations.
  // `generate` doesn't use that engine, so any program can stand in its place.
  const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
  await promisify(execFile)(process.execPath, ['node_modules/prisma/build/index.js', 'generate'], {
    cwd: from,
    env,
  });
  await runExamples('docs/guides/transactions.md', {
    from,
    packages: ['pg', 'drizzle-orm', 'kysely', 'knex', '@prisma'],
    env: { DATABASE_URL: (await newDatabase()).ownersUrl },
  });
});

test.each(['docs/guides/document-pipeline.md', 'docs/reference/postgres.md'])(
  'the examples of %s print what they say',
  async (page) =>
    runExamples(page, {
      packages: ['pg'],
      env: { DATABASE_URL: (await newDatabase()).ownersUrl },
    }),
);
