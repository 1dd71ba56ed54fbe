import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Runs `use` with the URL of a SQLite file that doesn't exist yet, and removes it afterwards. */
export async function withSqlite(use) {
  const folder = mkdtempSync(join(tmpdir(), 'fairturn-bench-'));
  try {
    return await use({ url: `sqlite:${join(folder, 'jobs.db')}` });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
