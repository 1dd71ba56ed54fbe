// Judges a run by its ledger alone.
import { auditFlows } from './audit-flows.mjs';
import { rootOf } from './flow-plans.mjs';

/** A claim's reply can wait in a frozen worker's socket. Its jobs then start this soon after the thaw. */
const THAW_MS = 2000;
const CRASHES_TO_BURY = 3;

function tally(names) {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

/** Each job's fate at the producer, and its runs in order of their start. */
function historiesOf(notes) {
  const histories = new Map();
  const of = (job) => histories.get(job) ?? histories.set(job, { job, runs: [] }).get(job);
  for (const note of notes) {
    const { what, by, job, jobs = [], sequences, atMs } = note;
    for (const [index, each] of jobs.entries())
      Object.assign(
        of(each),
        { fate: what },
        what === 'offered' && { offeredAtMs: atMs, sequence: sequences?.[index], isFlow: 'flow' in note },
      );
    if (what === 'started') of(job).runs.push({ ...note });
    else if (what === 'buried') of(job).burial = note;
    else if (job)
      Object.assign(
        of(job).runs.findLast((run) => run.by === by) ?? {},
        { [what]: atMs },
        'stage' in note && { stage: note.stage },
      );
  }
  // A child is no older than its root, whose name its own begins with.
  for (const history of histories.values())
    history.offeredAtMs ??= histories.get(rootOf(history.job))?.offeredAtMs;
  return [...histories.values()];
}

/**
 * Such a run may be under a lease that was lost by then. That its end was confirmed shows otherwise, unless it was sent
 * twice: a worker then can't tell a lease that was lost from one that its first try ended.
 */
function beganOnWaking(run, { how, atMs, firstOutageAtMs }) {
  const heldItsLease = run.confirmed && !(firstOutageAtMs <= run.confirmed);
  return how === 'freeze' && !heldItsLease && Math.abs(run.atMs - atMs) <= THAW_MS;
}

/** A worker reports an outage once, however many more faults it meets before that ends. */
function outagesOf(notes) {
  const outages = [];
  for (const { what, by, atMs } of notes) {
    if (what === 'outage') outages.push({ by, atMs, untilMs: Infinity });
    if (what === 'recovered')
      Object.assign(outages.findLast((outage) => outage.by === by) ?? {}, { untilMs: atMs });
  }
  return outages;
}

class Excuses {
  #silences;
  #released;
  /** By fault, for each run that it excuses: all the faults that could. */
  #seated = new Map();

  constructor(notes) {
    const outages = outagesOf(notes);
    this.#silences = notes
      .filter(({ what, slots }) => what === 'silenced' && slots)
      .map((silence) => {
        const outage = outages.find(({ by, untilMs }) => by === silence.process && untilMs >= silence.fromMs);
        return { ...silence, firstOutageAtMs: outage?.atMs };
      });
    const stops = notes.filter(({ what }) => what === 'released');
    this.#released = new Set(stops.flatMap(({ by, ids }) => ids.map((id) => `${by} ${id}`)));
  }

  /** Why `run` was rightly followed by `next`, if it was. */
  forRepeat(run, next, burial) {
    const wasRevived = burial && run.atMs < burial.diedAtMs && burial.diedAtMs < next.atMs;
    const attemptsUsed = next.attempt - run.attempt - (wasRevived ? 1 : 0);
    if (attemptsUsed === 1 && run.threw) return 'planned retry';
    if (attemptsUsed !== 0) return undefined;
    // One that is woken only to wait for the same thing again was woken too soon.
    if (run.suspended && next.stage !== run.stage) return 'resume';
    if (run.snoozed) return 'hold';
    if (!run.confirmed && this.#released.has(`${run.by} ${run.id}`)) return 'stop';
    const faults = this.#silencesOf(run).filter((silence) => {
      const { how, fromMs, atMs } = silence;
      // The worker had the job in hand when it fell silent, and the job did not start again before that.
      const wasInHand = run.atMs <= atMs && !(run.confirmed <= (how === 'kill' ? atMs : fromMs));
      return beganOnWaking(run, silence) || (wasInHand && fromMs <= next.atMs);
    });
    // If `next` may be stale too, the ledger can't say which of the two workers is to answer for it.
    return faults.length > 0 ? this.#charge([...faults, ...this.#thawsAt(next)]) : undefined;
  }

  forStaleStart(run) {
    return this.#charge(this.#thawsAt(run));
  }

  mayBeStale(run) {
    return this.#thawsAt(run).length > 0;
  }

  /** An innocent job is taken for poison only after it has been through enough deaths of workers. */
  coversBurial({ offeredAtMs, burial: { diedAtMs, reason } }) {
    const deaths = this.#silences.filter(({ atMs, fromMs }) => offeredAtMs <= atMs && fromMs <= diedAtMs);
    return /crashed its worker/.test(reason) && deaths.length >= CRASHES_TO_BURY;
  }

  #silencesOf(run) {
    return this.#silences.filter((silence) => silence.process === run.by);
  }

  #thawsAt(run) {
    return this.#silencesOf(run).filter((silence) => beganOnWaking(run, silence));
  }

  #charge(faults) {
    return this.#seat(faults, new Set())?.how;
  }

  /**
   * One fault can excuse no more jobs than its worker had slots. A run may fit two, such as a freeze and a kill soon
   * after it, so a full fault first passes one of its runs on to another.
   */
  #seat(faults, tried) {
    for (const fault of faults) {
      if (tried.has(fault)) continue;
      tried.add(fault);
      const seated = this.#seated.get(fault) ?? this.#seated.set(fault, []).get(fault);
      const seat =
        seated.length < fault.slots ? seated.length : seated.findIndex((other) => this.#seat(other, tried));
      if (seat < 0) continue;
      seated[seat] = faults;
      return fault;
    }
    return undefined;
  }
}

/** For each run after the first: its excuse, or undefined. */
function* repeatsOf({ runs: [first, ...later], burial }, excuses) {
  let last = first;
  for (const run of later) {
    const excuse = excuses.forRepeat(last, run, burial);
    const staleness = !excuse && excuses.forStaleStart(run);
    yield excuse || staleness || excuses.forStaleStart(last);
    if (!staleness) last = run;
  }
}

/**
 * Each job of a sequence with the one before it. A job whose enqueue got no reply may have arrived at any time, and one that
 * was buried joined again at the back, so those have no known place.
 */
function* neighboursIn(histories) {
  const lastOf = new Map();
  for (const history of histories) {
    const { sequence, fate, burial, runs } = history;
    if (!sequence || fate !== 'accepted' || burial || runs.length === 0) continue;
    if (lastOf.has(sequence)) yield [lastOf.get(sequence), history];
    lastOf.set(sequence, history);
  }
}

/** The earlier job finished before the later started, and did not start again. */
function areInOrder(earlier, { runs: [{ atMs }] }, excuses) {
  const { runs } = earlier;
  return (
    runs.some(({ finished }) => finished <= atMs) &&
    runs.every((run) => run.atMs <= atMs || excuses.mayBeStale(run))
  );
}

/** `notes` are in order of time. The run passes if `failures` is empty. */
export function audit(notes) {
  const histories = historiesOf(notes);
  const excuses = new Excuses(notes);
  const failures = notes.filter(({ what }) => what === 'problem').map(({ message }) => message);
  const flows = auditFlows(notes, histories, excuses);
  failures.push(...flows.failures);
  const repeats = [];
  for (const history of histories) {
    const { job, fate, runs, burial, isFlow } = history;
    if (fate === 'accepted' && !isFlow && !runs.some((run) => run.finished)) failures.push(`lost: ${job}`);
    if (fate === 'refused' && runs.length > 0) failures.push(`ran though refused: ${job}`);
    if (burial && !excuses.coversBurial(history))
      failures.push(`dead with no cause: ${job} (${burial.reason})`);
    for (const excuse of repeatsOf(history, excuses)) {
      if (excuse) repeats.push(excuse);
      else failures.push(`ran again with no cause: ${job} (by ${runs.map(({ by }) => by).join(', ')})`);
    }
  }
  const neighbours = [...neighboursIn(histories)];
  for (const [earlier, later] of neighbours)
    if (!areInOrder(earlier, later, excuses))
      failures.push(`out of order: ${later.job} did not wait for ${earlier.job}`);
  return {
    failures,
    sequenced: neighbours.length,
    jobs: tally(histories.flatMap(({ fate }) => fate ?? [])),
    flows: flows.counts,
    faults: tally(notes.filter(({ what }) => what === 'fault').map(({ name }) => name)),
    repeats: tally(repeats),
    takenForPoison: histories.filter(({ burial }) => burial).length,
  };
}
