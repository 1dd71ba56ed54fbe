// Holds what the jobs of each flow noted against its plan. Whether each further run had a cause is left to audit.mjs.
import { BATCH, FAILED, pathOf, resultOf, rootOf } from './flow-plans.mjs';

function grouped(notes, what, keyOf) {
  const groups = new Map();
  for (const note of notes.filter((each) => each.what === what))
    (groups.get(keyOf(note)) ?? groups.set(keyOf(note), []).get(keyOf(note))).push(note);
  return groups;
}

/** Each step gives one value, and no run that starts after that was given calls it again. */
function* faultsOfSteps(notes, excuses) {
  const keyOf = ({ job, step }) => `${step} of ${job}`;
  const calls = grouped(notes, 'stepping', keyOf);
  for (const [step, [first, ...later]] of grouped(notes, 'stepped', keyOf)) {
    if (later.some(({ value }) => value !== first.value)) yield `a step changed its value: ${step}`;
    const isRepeat = ({ by, startedAtMs: atMs }) => atMs > first.atMs && !excuses.mayBeStale({ by, atMs });
    if (calls.get(step)?.some(isRepeat)) yield `a stored step ran again: ${step}`;
  }
}

class Trees {
  failures = [];
  counts = {
    roots: 0,
    cancelled: 0,
    children: 0,
    'children that failed': 0,
    'fan-outs of several batches': 0,
  };
  /** Every job that its plan allows to run. */
  planned = new Set();
  #histories;
  #endings;

  constructor(notes, histories) {
    this.#histories = new Map(histories.map((history) => [history.job, history]));
    this.#endings = grouped(notes, 'finished', ({ job }) => job);
  }

  /** Checks a job and its descendants, and gives the result that its parent must get. A doomed one need not end. */
  check(job, plan, { tenant, mustEnd }) {
    const { runs = [], burial } = this.#histories.get(job) ?? {};
    const endings = this.#endings.get(job) ?? [];
    const result = this.#resultFor(job, plan, { tenant, mustEnd: mustEnd && !burial });
    this.planned.add(job);
    if (new Set(runs.map(({ id }) => id)).size > 1) this.failures.push(`made twice: ${job}`);
    if (mustEnd && !burial && endings.length === 0) this.failures.push(`lost: ${job}`);
    if (endings.some((ending) => ending.result !== result)) this.failures.push(`wrong result: ${job}`);
    return burial ? FAILED : result;
  }

  #resultFor(job, { stages = [], dies }, flow) {
    const outcomes = [];
    for (const stage of stages) {
      const given = stage.map((call) => call.plans && this.#outcomeOf(job, call, flow));
      if (stage.some(({ handling }, index) => handling === 'uncaught' && given[index] === FAILED))
        return FAILED;
      outcomes.push(...given);
    }
    return dies ? FAILED : resultOf(job, flow.tenant, outcomes);
  }

  #outcomeOf(parent, call, flow) {
    const results = call.plans.map((plan, index) => this.check(pathOf(parent, call, index), plan, flow));
    const ended = results.filter((_, index) => this.#endings.has(pathOf(parent, call, index)));
    this.counts.children += ended.length;
    this.counts['children that failed'] += ended.filter((result) => result === FAILED).length;
    if (ended.length > BATCH) this.counts['fan-outs of several batches']++;
    return call.handling !== 'settled' && results.includes(FAILED) ? FAILED : results;
  }
}

export function auditFlows(notes, histories, excuses) {
  const trees = new Trees(notes, histories);
  const { failures, counts, planned } = trees;
  // One whose enqueue got no reply may never have been stored.
  const stored = new Set(
    histories.filter(({ fate, runs }) => fate === 'accepted' || runs.length > 0).map(({ job }) => job),
  );
  for (const { flow } of notes.filter((note) => note.flow && stored.has(note.flow.job))) {
    trees.check(flow.job, flow.plan, { tenant: flow.tenant, mustEnd: !flow.isDoomed });
    counts.roots++;
  }
  for (const job of stored)
    if (job !== rootOf(job) && !planned.has(job)) failures.push(`made though its parent had failed: ${job}`);
  for (const [job, cancels] of grouped(notes, 'cancelled', (note) => note.job)) {
    if (cancels.length > 1) failures.push(`outlived its cancel: ${job}`);
    counts.cancelled++;
  }
  return { failures: [...failures, ...faultsOfSteps(notes, excuses)], counts };
}
