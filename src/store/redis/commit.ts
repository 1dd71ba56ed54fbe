import type { Expectation } from '../../job/effect.ts';
import { type Commit, type Committer, type Entry, inSteps } from '../commit.ts';
import { redisCells } from './cells.ts';
import { encodeCell, encodeDestination, encodeEffects, encodeJob, Payloads, recordKey } from './request.ts';
import type { Server } from './server.ts';

/** As in lua/leases.lua. */
const LETTERS = { cancelled: 'c', final: 'f' } as const;

function encodeExpectation(expectation: Expectation, payloads: Payloads): object {
  if (expectation.kind === 'step') return { ...expectation, journal: recordKey(expectation.journal) };
  return expectation.kind === 'cell'
    ? { cell: encodeCell(expectation.cell), value: payloads.addAny(expectation.value) }
    : { key: expectation.key, id: recordKey(expectation.id) };
}

function encodeEntry({ state, queue, key, payload }: Entry, payloads: Payloads): object {
  return { state, queue, key, payload: payloads.add(payload) };
}

export function redisCommitter(server: Server): Committer {
  const commitSome = async (commits: readonly Commit[]): Promise<boolean[]> => {
    const payloads = new Payloads();
    const encoded = commits.map(({ expect, under, move, rewrite, flag, effects }) => ({
      expect: expect?.map((expectation) => encodeExpectation(expectation, payloads)),
      under: under && { ...under, job: under.job && encodeJob(under.job, payloads) },
      move: move && {
        entry: encodeEntry(move.entry, payloads),
        destination: encodeDestination(move.destination, payloads),
      },
      rewrite: rewrite && {
        entry: encodeEntry(rewrite.entry, payloads),
        job: encodeJob(rewrite.job, payloads),
      },
      flag: flag && { key: flag.entry.key, letter: LETTERS[flag.as] },
      effects: encodeEffects(effects, payloads),
    }));
    const { patient, deadSet } = server.options;
    const request = { commits: encoded, deadSet, ...(patient && server.stamp()) };
    const script = commits.some(({ needsRoom }) => needsRoom) ? 'commit-if-room' : 'commit';
    const { unmet = [], tried = commits.length } = await server.run(script, request, payloads);
    const made = Array<boolean>(tried).fill(true);
    for (const index of unmet) made[index] = false;
    return made;
  };
  return {
    commit: inSteps(commitSome),
    cells: redisCells(server),
  };
}
