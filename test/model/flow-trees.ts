// Random trees of flows, and the job that carries one out and keeps a ledger of what it did and was given.
import { defineJob, PermanentError } from 'fairturn';
import fc from 'fast-check';

export const QUEUES = { default: { dynamic: true }, plain: {} };

/** What a job does once it is past its calls. One that fails `once` gets through when it is retried or made again. */
const FATES = ['completes', 'completes', 'completes', 'throws once', 'dies once', 'dies', 'is dropped once'];

function treeOf(depth) {
  const fate = fc.constantFrom(...FATES);
  if (depth === 0) return fc.record({ fate, stages: fc.constant([]) });
  const below = fc.oneof(treeOf(0), treeOf(depth - 1));
  const children = fc.record({
    kind: fc.constantFrom('child', 'children', 'settled'),
    trees: fc.array(below, { minLength: 1, maxLength: 3 }),
    queue: fc.constantFrom(...Object.keys(QUEUES)),
    isCaught: fc.boolean(),
  });
  const call = fc.oneof(
    { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom('step', 'step', 'sleep') }) },
    { weight: 3, arbitrary: children },
  );
  const stage = fc.array(call, { minLength: 1, maxLength: 2 });
  return fc.record({ fate, stages: fc.array(stage, { minLength: 1, maxLength: 2 }) });
}

/** A tree's stages follow each other, and the calls of a stage are awaited together. */
export const tree = treeOf(3);

const failure = ({ code, message }) => ({ code, message });

/**
 * A job's `place` is its parent's id, the call and the index, so two jobs with one place are one child made twice.
 * `note` adds to the ledger, and `pause` lets an operator act while the job runs.
 */
export function treeJob({ note, pause, hasHappened }) {
  async function ofChildren({ kind, trees, queue }, name, job, above) {
    const items = (kind === 'child' ? trees.slice(0, 1) : trees).map((each, index) => ({
      input: { place: `${job.id}/${name}/${index}`, above, ...each },
      ...(each.fate === 'is dropped once' && { retry: false }),
    }));
    if (kind === 'settled') {
      const outcomes = await job.children(name, 'Tree', items, { queue, settled: true });
      return outcomes.map(({ value, reason }) => (reason ? failure(reason) : { value }));
    }
    const { input, ...options } = items[0];
    const values = await (kind === 'child'
      ? job.child(name, 'Tree', input, { ...options, queue }).then((value) => [value])
      : job.children(name, 'Tree', items, { queue }));
    return values.map((value) => ({ value }));
  }

  async function make(call, name, job, above) {
    const about = { id: job.id, name };
    if (call.kind === 'sleep') return job.sleep(name, '1s');
    if (call.kind === 'step') {
      const value = await job.step(name, () => note('called', about));
      return note('stepped', { ...about, value });
    }
    try {
      return note('given', { ...about, outcomes: await ofChildren(call, name, job, above) });
    } catch (error) {
      if (error.code !== 'CHILD_FAILED') throw error;
      note('refused', { ...about, ...failure(error) });
      if (!call.isCaught) throw Object.assign(error, { call: name });
      return undefined;
    }
  }

  return defineJob({
    name: 'Tree',
    backoff: () => '1s',
    async run({ place, above, fate, stages }, job) {
      const { id } = job;
      note('started', { id, place, above });
      await pause();
      for (const [at, stage] of stages.entries()) {
        await Promise.all(stage.map((call, index) => make(call, `${at}.${index}`, job, [...above, id])));
        await pause();
      }
      if (fate === 'completes' || (fate !== 'dies' && hasHappened('threw', place)))
        return note('returned', { id, place });
      note('threw', { id, place });
      throw fate.startsWith('dies') ? new PermanentError('as planned') : new Error('as planned');
    },
  });
}
