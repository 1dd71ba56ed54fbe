// Reads jobs by id, and turns what `entries` in sql/calls/records.sql gives into entries.
import { collected, inPages } from '../../support/batches.ts';
import type { Entry } from '../commit.ts';
import { CALL_LIMITS } from '../limits.ts';
import type { Server } from './server.ts';
import { type Nullable, withoutNulls } from './wire.ts';

export type Row = Nullable<Entry & { readonly serial: number }>;

export function entryOf({ serial: _, queue, ...row }: Row): Entry {
  const isQueued = row.state === 'waiting' || row.state === 'running';
  return withoutNulls<Entry>({ ...row, queue: isQueued ? queue : null });
}

export function entriesOf(rows: readonly (Row | null)[]): Entry[] {
  return rows.flatMap((row) => (row ? [entryOf(row)] : []));
}

/** The jobs with the first few of these ids: at least one. */
export async function findSome(server: Server, ids: readonly string[]): Promise<(Entry | undefined)[]> {
  const rows = await server.read<(Row | null)[]>('find', { ids: ids.slice(0, CALL_LIMITS.jobs) });
  return rows.map((row) => (row ? entryOf(row) : undefined));
}

export function areLive(server: Server, ids: readonly string[]): Promise<boolean[]> {
  return collected(
    inPages(ids, CALL_LIMITS.jobs, (some) => server.read<boolean[]>('are_live', { ids: some })),
  );
}
