import type { Expectation } from '../../job/effect.ts';
import { collected, inPages } from '../../support/batches.ts';
import { type Cells, type CellValue, type Commit, type Committer, type Entry, inSteps } from '../commit.ts';
import { CALL_LIMITS } from '../limits.ts';
import { encodeDeadSet, encodeDestination, encodeEffects } from './moves.ts';
import type { Server } from './server.ts';
import { encodeCell, encodeJob, encodeUniqueKey } from './wire.ts';

function encodeExpectation(expectation: Expectation): object {
  if (expectation.kind === 'cell') return { ...expectation, cell: encodeCell(expectation.cell) };
  return expectation.kind === 'holder'
    ? { ...expectation, key: encodeUniqueKey(expectation.key) }
    : expectation;
}

function encodeEntry({ key, state, payload }: Entry): object {
  return { key, state, payload };
}

function encodeCommit({ expect, under, move, rewrite, flag, effects }: Commit): object {
  return {
    expect: expect?.map(encodeExpectation),
    under: under && { key: under.key, token: under.token, payload: under.job?.payload },
    move: move && { entry: encodeEntry(move.entry), destination: encodeDestination(move.destination) },
    rewrite: rewrite && { entry: encodeEntry(rewrite.entry), job: encodeJob(rewrite.job) },
    flag: flag && { entry: encodeEntry(flag.entry), as: flag.as },
    effects: encodeEffects(effects),
  };
}

function decodeCellValue([key, value]: CellValue): CellValue {
  return [Buffer.from(key, 'hex').toString(), value];
}

function postgresCells(server: Server): Cells {
  return {
    async read(cells) {
      const pages = inPages(cells, CALL_LIMITS.jobs, (some) =>
        server.read<(string | null)[]>('read_cells', { cells: some.map(encodeCell) }),
      );
      return (await collected(pages)).map((value) => value ?? undefined);
    },

    page: async (group, key) =>
      (await server.read<CellValue[]>('page_of_cells', encodeCell({ group, key }))).map(decodeCellValue),

    async due(group, nowMs) {
      const { items, nextAtMs } = await server.read<{ items: CellValue[]; nextAtMs: number | null }>(
        'due_cells',
        {
          ...encodeCell({ group, key: '' }),
          nowMs,
        },
      );
      return { items: items.map(decodeCellValue), nextAtMs: nextAtMs ?? undefined };
    },
  };
}

export function postgresCommitter(server: Server): Committer {
  const deadSet = encodeDeadSet(server.options);
  return {
    commit: inSteps((commits) => server.writeOnce('commit', { commits: commits.map(encodeCommit), deadSet })),
    cells: postgresCells(server),
  };
}
