import { UNREADABLE_NAME } from '../../job/info.ts';
import { waitsSinceMs } from '../../job/lineage.ts';
import { isJunk } from '../../job/payload.ts';
import { SPANS, SUMS, type Sums, seriesOf, type Tally } from '../../store/history.ts';
import type { Clock } from '../../support/clock.ts';
import type { Ending } from '../running/ending.ts';

/**
 * How many series a bucket takes. A name has two, one by itself and one in its queue. Names run out of room first, then
 * queues, and the total never does. One heartbeat carries about as many.
 */
const ROOM = { names: 400, queues: 500, total: 501 };
const MOST_UNSENT = 4000;
const LONGEST_NAME = 256;
const [{ spanMs: MINUTE_MS }] = SPANS;

function noSums(): Sums {
  return { completed: 0, failed: 0, dead: 0, waitedMs: 0, ranMs: 0 };
}

/** By queue and then by name. `undefined` stands for those that there was no room for. */
type Minute = Map<string | undefined, Map<string | undefined, Sums>>;

/** Counts endings between two heartbeats, so that the hot path writes no history. */
export class HistoryMeter {
  readonly #clock: Clock;
  #minutes = new Map<number, Minute>();
  #names = 0;
  #unsent: readonly Tally[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** For an ending that the store has recorded. */
  count({ lease, job, run, event, destination }: Ending): void {
    if (event !== 'completed' && event !== 'failed' && event !== 'dead') return;
    const atMs = run ? run.startedAtMs + run.ranMs : this.#clock.now();
    const sums = this.#sumsOf(
      atMs - (atMs % MINUTE_MS),
      lease.queue,
      isJunk(job) ? UNREADABLE_NAME : job.name,
    );
    if (destination.to === 'dead') sums.dead++;
    if (event === 'dead') return;
    sums[event]++;
    if (!run || isJunk(job)) return;
    sums.ranMs += run.ranMs;
    sums.waitedMs += Math.max(0, run.startedAtMs - (waitsSinceMs(job) ?? Infinity));
  }

  /** Everything since the last call. */
  take(): Tally[] {
    const tallies = new Map<string, Tally>();
    const add = (tally: Tally): void => {
      const key = `${tally.spanMs} ${tally.fromMs} ${tally.series}`;
      const sums = tallies.get(key);
      if (sums) for (const sum of SUMS) sums[sum] += tally[sum];
      else tallies.set(key, tally);
    };
    this.#unsent.forEach(add);
    for (const [minuteMs, minute] of this.#minutes)
      for (const [queue, byName] of minute)
        for (const [name, sums] of byName)
          for (const [series, room] of seriesFor(queue, name))
            for (const { spanMs } of SPANS)
              add({ ...sums, spanMs, fromMs: minuteMs - (minuteMs % spanMs), series, room });
    this.#minutes = new Map();
    this.#names = 0;
    this.#unsent = [];
    return [...tallies.values()];
  }

  /** For tallies that are known not to have reached the store. */
  putBack(tallies: readonly Tally[]): void {
    this.#unsent = [...this.#unsent, ...tallies].slice(-MOST_UNSENT);
  }

  #sumsOf(minuteMs: number, queue: string, name: string): Sums {
    const known = this.#minutes.get(minuteMs)?.get(queue)?.get(name);
    if (known) return known;
    const minute: Minute = this.#minutes.get(minuteMs) ?? new Map();
    const queueKey = minute.has(queue) || minute.size < ROOM.queues ? queue : undefined;
    const nameKey = queueKey !== undefined && 2 * this.#names++ < ROOM.names ? name : undefined;
    const byName = minute.get(queueKey) ?? new Map<string | undefined, Sums>();
    const sums = byName.get(nameKey) ?? noSums();
    this.#minutes.set(minuteMs, minute.set(queueKey, byName.set(nameKey, sums)));
    return sums;
  }
}

function seriesFor(queue: string | undefined, name: string | undefined): [series: string, room: number][] {
  const all: [string, number][] = [[seriesOf(undefined, undefined), ROOM.total]];
  if (queue !== undefined) all.push([seriesOf(queue, undefined), ROOM.queues]);
  const short = name?.slice(0, LONGEST_NAME);
  if (short !== undefined)
    all.push([seriesOf(undefined, short), ROOM.names], [seriesOf(queue, short), ROOM.names]);
  return all;
}
