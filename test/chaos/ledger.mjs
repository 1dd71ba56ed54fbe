// The record of a run, kept outside the store: a file for each process, written before the process goes on.
import { openSync, readdirSync, readFileSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';

export function ledgerWriter(folder, by) {
  const file = openSync(join(folder, `${by}.jsonl`), 'a');
  return (what, fields) =>
    void writeSync(file, `${JSON.stringify({ what, by, atMs: Date.now(), ...fields })}\n`);
}

/** The notes of one process. A kill may have cut the last line short. */
export function notesOf(folder, by) {
  const lines = readFileSync(join(folder, `${by}.jsonl`), 'utf8').split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

const writersIn = (folder) => readdirSync(folder).flatMap((name) => name.match(/^(.*)\.jsonl$/)?.[1] ?? []);

export function lastWrittenMs(folder) {
  return Math.max(...writersIn(folder).map((by) => statSync(join(folder, `${by}.jsonl`)).mtimeMs));
}

export function readLedger(folder) {
  return writersIn(folder)
    .flatMap((by) => notesOf(folder, by))
    .sort((a, b) => a.atMs - b.atMs);
}
