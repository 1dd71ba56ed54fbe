import {
  type BlockedPage,
  type ListedEntry,
  type ListedState,
  listedInPages,
  type Position,
  type Records,
} from '../inspection.ts';
import { MOST_WALKED } from '../limits.ts';
import { postgresCommitter } from './commit.ts';
import { entriesOf, entryOf, findSome, type Row } from './entries.ts';
import type { Listener } from './listener.ts';
import { outlookOf, type SentOutlook } from './outlook.ts';
import { putInOrder } from './queues.ts';
import type { Server } from './server.ts';
import { postgresWatch } from './watch.ts';
import { encodeUniqueKey } from './wire.ts';

interface SentBlocked {
  readonly ids: readonly string[];
  readonly barriers: readonly string[];
  readonly entries: readonly Row[];
  readonly rest: string | null;
}

/** A cursor is the time of an entry, and then the id of a running job or the serial of another. */
async function page(server: Server, state: ListedState, cursor = ''): Promise<ListedEntry[]> {
  const start = ['scheduled', 'retrying', 'running'].includes(state) ? '-Infinity' : 'Infinity';
  const form = state === 'running' ? /^(\d{1,20}) (.*)$/ : /^(-?\d{1,20}(?:\.\d+)?) (\d{1,18})$/;
  const [, atMs = start, tiebreak = '0'] = form.exec(cursor) ?? [];
  const rows = await server.read<(Row | null)[]>('list', { state, atMs, tiebreak });
  return rows.flatMap((row) =>
    row ? [{ ...entryOf(row), cursor: `${row.atMs} ${row.serial ?? row.key}` }] : [],
  );
}

function blockedPageOf({ ids, barriers, entries, rest }: SentBlocked): BlockedPage {
  const placeAt = (index: number): { barrier: string; id: string } => ({
    barrier: barriers[index] as string,
    id: ids[index] as string,
  });
  const jobs = entries.map((row, index) => ({ ...placeAt(index), entry: entryOf(row) }));
  if (jobs.length < ids.length) return { jobs, rest: placeAt(jobs.length) };
  return rest === null ? { jobs } : { jobs, rest: { barrier: rest } };
}

export function postgresRecords(server: Server, listener: Listener): Records {
  return {
    ...postgresCommitter(server),

    async find(id, { ranked } = {}) {
      const [entry] = await findSome(server, [id]);
      // A rank is not part of an entry, so it needn't be read again.
      if (ranked && entry?.state === 'waiting') await putInOrder(server, entry.queue as string);
      return entry;
    },

    holder: async (key) =>
      (await server.read<string | null>('holder', { key: encodeUniqueKey(key) })) ?? undefined,

    watch: (hint) => postgresWatch(server, listener, hint),

    history: (series, buckets) => server.read('history', { series, ...buckets }),

    waiting: async (queue, offset, limit) =>
      entriesOf(await server.read('waiting', { queue, offset, limit })),

    list: (state, cursor, untilMs) =>
      listedInPages(cursor ?? (untilMs === undefined ? undefined : `${untilMs} 0`), (from) =>
        page(server, state, from),
      ),

    blocked: async (prefix, side, from = { barrier: prefix }) =>
      blockedPageOf(await server.read('blocked', { prefix, side, ...from })),

    totals: () => server.read('totals'),

    position: async ({ key }) =>
      (await server.read<Position | null>('position', { key, mostWalked: MOST_WALKED })) ?? undefined,

    outlook: async ({ queue, key }, sample) =>
      outlookOf(await server.read<SentOutlook>('outlook', { queue, key, sample })),
  };
}
