import { setTimeout as sleep } from 'node:timers/promises';

const { DatabaseSync } = process.getBuiltinModule('node:sqlite') ?? (await import('@photostructure/sqlite'));

const LOCK_TRIES = 200;

/** A connection to a store's file that does not go through fairturn. */
export function openDirectly(url) {
  return new DatabaseSync(url.slice('sqlite:'.length));
}

/** Whether the write lock can't be had for a good while, as when its holder is frozen. */
export async function staysLocked(url) {
  const db = openDirectly(url);
  try {
    for (let tries = 0; tries < LOCK_TRIES; tries++) {
      await sleep(2);
      try {
        db.exec('BEGIN IMMEDIATE; ROLLBACK');
        return false;
      } catch (error) {
        if (!/locked|locking protocol/.test(error.message)) throw error;
      }
    }
    return true;
  } finally {
    db.close();
  }
}
