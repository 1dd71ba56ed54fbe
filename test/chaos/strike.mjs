import { setTimeout as sleep } from 'node:timers/promises';
import { FAULT_EVERY_MS } from './settings.mjs';

/** The producers may be this many faults' worth of jobs ahead. */
const LEAD = 3;

/**
 * Strikes until `count` faults have hit. They overlap, since many last longer than the time between two. Faults and
 * producers wait for each other, so that on a machine of any speed the faults are spread over all the jobs.
 */
export async function strike(count, menu, random, scene) {
  const { seats, note, eventually } = scene;
  const producers = seats.filter(({ role }) => role === 'producer');
  const store = { role: 'store', isUnderFault: false };
  const underWay = new Set();
  let hits = 0;

  async function hit(fault, target, ms) {
    target.isUnderFault = true;
    try {
      if ((await fault.strike({ ...scene, seat: target, ms })) === false) return;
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
    const candidates = () => [store, ...seats].filter(({ role, isDone }) => role === fault.on && !isDone);
    const free = () => candidates().filter((each) => (each === store ? !store.isUnderFault : each.isHealthy));
    await eventually(() => free().length > 0 || candidates().length === 0, `a target for "${fault.name}"`);
    const target = free()[turn % free().length];
    if (!target) continue;
    const hitting = hit(fault, target, ms).finally(() => underWay.delete(hitting));
    underWay.add(hitting);
    await sleep(FAULT_EVERY_MS);
  }
  for (const producer of producers) producer.allow(1);
}
