import type { Journals } from '../journals.ts';
import { CALL_LIMITS } from '../limits.ts';
import { postgresCommitter } from './commit.ts';
import { areLive, findSome } from './entries.ts';
import type { Server } from './server.ts';

export function postgresJournals(server: Server): Journals {
  return {
    ...postgresCommitter(server),
    ids: (after) => server.read('journal_ids', { after }),
    steps: (journal) => server.read('steps', { journal }),
    children: (journal, state, from, most) => server.read('children', { journal, state, from, most }),
    find: (ids) => findSome(server, ids),

    async values(journal, keys) {
      const request = { journal, keys: keys.slice(0, CALL_LIMITS.jobs) };
      return (await server.read<(string | null)[]>('step_values', request)).map(
        (value) => value ?? undefined,
      );
    },

    async erase(journal) {
      while (!(await server.write<boolean>('erase', { journal })));
    },

    async ended(ids) {
      const live = await areLive(server, ids);
      return ids.filter((_, index) => !live[index]);
    },
  };
}
