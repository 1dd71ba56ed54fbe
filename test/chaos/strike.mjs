import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { FAULT_EVERY_MS } from './settings.mjs';

/** The producers may be this many faults' worth of jobs ahead. */
const LEAD = 3;

/** Emits `begun` with a worker's seat, the first time that any comes to a wide fan-out. The other times are replays. */
function fanOutsOf(seats) {
  const fanOuts = new EventEmitter().setMaxListeners(0);
  const seen = new Set();
  for (const seat of seats)
    seat.on('fan-out', (job) => {
      if (!seen.has(job)) fanOuts.emit('begun', seat);
      seen.add(job);
    });
  return fanOuts;
}

/**
 * Strikes until `count` faults have hit. They overlap, since many last longer than the time between two. Faults and
 * producers wait for each other, so that on a machine of any speed the faults are spread over all the jobs.
 */
export async function strike(count, menu, random, scene) {
  const { seats, note, eventually } = scene;
  const producers = seats.filter(({ role }) => role === 'producer');
  const store = { role: 'store', isUnderFault: false };
  /** For a fault that finds its own worker. */
  const fanOut = { role: 'fan-out', isUnderFault: false };
  const fanOuts = fanOutsOf(seats);
  const underWay = new Set();
  let hits = 0;

  async function hit(fault, target, ms) {
    target.isUnderFault = true;
    try {
      if ((await fault.strike({ ...scene, fanOuts, seat: target, ms })) === false) return;
      note('fault', { name: fault.name });
    } catch (error) {
      note('problem', { message: `the fault "${fault.name}" failed: ${error.message}` });
    } finally {
      target.isUnderFault = false;
    }
    hits++;
  }

  while (hits < count) {
    const begun = hits + underWay.size;
    if (begun >= count) {
      await Promise.race(underWay);
      continue;
    }
    for (const producer of producers) producer.allow((begun + LEAD) / (count + LEAD));
    const hasKeptUp = ({ isDone, left, quota }) => isDone || 1 - left / quota >= begun / (count + LEAD);
    await eventually(() => producers.every(hasKeptUp), 'the producers to keep up');

    const [fault, turn, ms] = [random.pick(menu), random.between(0, 11), random.between(100, 1000)];
    const candidates = () =>
      [store, fanOut, ...seats].filter(({ role, isDone }) => role === fault.on && !isDone);
    const free = () => candidates().filter((each) => each.isHealthy ?? !each.isUnderFault);
    await eventually(() => free().length > 0 || candidates().length === 0, `a target for "${fault.name}"`);
    const target = free()[turn % free().length];
    if (!target) continue;
    const hitting = hit(fault, target, ms).finally(() => underWay.delete(hitting));
    underWay.add(hitting);
    await sleep(FAULT_EVERY_MS);
  }
  for (const producer of producers) producer.allow(1);
}
