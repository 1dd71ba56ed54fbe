// The flows of a run, as data. A plan has `stages`, one after the other, and each is a list of calls that are awaited together.
// A job is named by its path from the root, so that the ledger knows each child's place without asking the store.
import { createHash } from 'node:crypto';
import { QUEUES } from './settings.mjs';

/** How many children fairturn creates in one commit. */
export const BATCH = 250;
/** Stands for the result of a job that fails for good, and for what a call gives that throws. */
export const FAILED = 'failed';

const DEEPEST = 2;
const HANDLINGS = ['settled', 'settled', 'caught', 'caught', 'uncaught'];

export const pathOf = (parent, call, index) => `${parent}>${call.name}.${index}`;
export const rootOf = (job) => job.split('>')[0];

/** It changes with any outcome, and with their order. */
export function resultOf(job, tenant, outcomes) {
  return createHash('sha1')
    .update(JSON.stringify([job, tenant, outcomes]))
    .digest('hex')
    .slice(0, 16);
}

/** A wide flow has a fan-out of several batches. A doomed one has leaves that are an hour away, and is to be cancelled. */
export function randomPlan(random, { isWide, isDoomed }) {
  const failings = (odds) => ({
    ...(random.chance(odds) && { failsOnce: true }),
    ...(random.chance(odds) && { dies: true }),
  });
  const leaf = (odds) => ({ ...failings(odds), ...(isDoomed && random.chance(0.3) && { delay: '1h' }) });
  const fanOut = (kind, plans) => ({
    kind,
    plans,
    queue: random.pick(Object.keys(QUEUES)),
    handling: random.pick(kind === 'child' ? ['caught', 'uncaught'] : HANDLINGS),
  });
  const child = (depth) => (depth < DEEPEST && random.chance(0.3) ? parent(depth + 1) : leaf(0.05));
  const some = (count, make) => Array.from({ length: count }, make);
  const calls = {
    step: () => ({ kind: 'step', ms: random.between(0, 30) }),
    sleep: () => ({ kind: 'sleep', ms: random.between(1, 300) }),
    child: (depth) => fanOut('child', [child(depth)]),
    children: (depth) =>
      fanOut(
        'children',
        some(random.between(0, 6), () => child(depth)),
      ),
  };
  const kinds = ['step', 'step', 'sleep', 'child', 'children', 'children'];
  const named = (stages) =>
    stages.map((stage, at) => stage.map((call, index) => ({ name: `${at}${'ab'[index]}`, ...call })));

  function parent(depth, first = []) {
    const stage = () => some(random.between(1, 2), () => calls[random.pick(kinds)](depth));
    return { ...failings(0.05), stages: named([...first, ...some(random.between(1, 3), stage)]) };
  }

  const wide = () =>
    fanOut(
      'children',
      some(random.between(BATCH + 1, 4 * BATCH), () => leaf(0.002)),
    );
  return parent(0, isWide ? [[wide()]] : []);
}
