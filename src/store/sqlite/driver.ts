import type { DatabaseSync } from 'node:sqlite';
import { FairturnError } from '../../support/errors.ts';

type Driver = { DatabaseSync: typeof DatabaseSync };

/** Held in a variable so that bundlers leave the import alone: the package has a native binary. */
const NODE_20_DRIVER = '@photostructure/sqlite';

/** Node's own SQLite, or on Node 20, which has none, a package with the same API. */
export async function loadDriver(): Promise<Driver> {
  const builtIn = process.getBuiltinModule('node:sqlite') as Driver | undefined;
  if (builtIn) return builtIn;
  try {
    return await import(NODE_20_DRIVER);
  } catch (cause) {
    const fix = `Use Node 22.13 or later, or run: npm install ${NODE_20_DRIVER}@1`;
    throw new FairturnError(
      'UNSUPPORTED',
      `This Node has no SQLite, and ${NODE_20_DRIVER} did not load. ${fix}`,
      { cause },
    );
  }
}
