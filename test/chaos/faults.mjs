// What can happen to a run. Only the faults that are noted as `silenced` can excuse a second run of a job.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { withHashTag } from '../../dist/store/redis/slot.js';
import { CALLS } from './proxy.mjs';
import { PAST_THE_LEASE_MS } from './settings.mjs';
import { openDirectly } from './sqlite.mjs';

/** A trap that no call springs in this time is not counted. */
const TRAP_WAIT_MS = 3000;

const sprung = (trap) => Promise.race([trap, sleep(TRAP_WAIT_MS, false)]);

async function kill({ seat, note }) {
  const fromMs = Date.now();
  await seat.kill();
  note('silenced', { how: 'kill', process: seat.name, slots: seat.slots, fromMs });
  seat.replace();
}

async function freeze(seat, ms) {
  seat.signal('SIGSTOP');
  await sleep(ms);
  seat.signal('SIGCONT');
}

async function freezePastTheLease({ seat, note }) {
  const fromMs = Date.now();
  await freeze(seat, PAST_THE_LEASE_MS);
  note('silenced', { how: 'freeze', process: seat.name, slots: seat.slots, fromMs });
}

async function block({ seat }) {
  seat.tell({ blockMs: PAST_THE_LEASE_MS });
  await sleep(PAST_THE_LEASE_MS);
}

async function stop({ seat, ms }) {
  await seat.stop(Math.round(ms / 50));
  seat.replace();
}

/** Strikes the next worker that begins a fan-out of several batches, a moment later. */
const inAFanOut = (strike) => async (scene) => {
  const seat = await sprung(once(scene.fanOuts, 'begun').then(([first]) => first));
  if (!seat?.isHealthy) return false;
  seat.isUnderFault = true;
  try {
    await sleep(scene.ms / 10);
    return await strike({ ...scene, seat });
  } finally {
    seat.isUnderFault = false;
  }
};

const pause = ({ seat, ms }) => freeze(seat, ms);
const loseReply =
  (call) =>
  ({ seat }) =>
    sprung(seat.proxy.loseReply(call));

const delayRequest =
  (call) =>
  async ({ seat, ms }) => {
    const deliver = await sprung(seat.proxy.holdRequest(call));
    if (!deliver) return false;
    await sleep(ms);
    return sprung(deliver().catch(() => false));
  };

async function blackHole({ seat }) {
  seat.proxy.blackHole();
  await sleep(2000);
}

async function restart({ server, ms }) {
  await server.kill();
  await sleep(ms);
  await server.restart();
}

/** Ends about half of the server's sessions, whatever they are doing. */
async function killBackends({ server }) {
  const ours = "application_name = 'fairturn' AND random() < 0.5";
  return (
    (await server.sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${ours}`)).length > 0
  );
}

const atTheSlot = (strike) => async (scene) =>
  strike({ ...scene, slot: await scene.server.slotOf(withHashTag('')) });

/** One key at a time and in any order, spread over `ms`, so that calls meet the store in many states of division. */
async function moveSlot({ server, slot, ms }) {
  const { keysLeft, carry, finish } = await server.beginMove(slot);
  const keys = await keysLeft();
  const deadline = Date.now() + ms;
  for (const key of keys) {
    if (Date.now() > deadline) break;
    await carry([key]);
    await sleep(ms / keys.length);
  }
  await finish();
}

async function crash({ server, slot }) {
  await (await server.crash(slot)).revive();
}

async function lock({ url, ms }) {
  const db = openDirectly(url);
  try {
    db.exec('PRAGMA busy_timeout = 200; BEGIN IMMEDIATE');
    return await sleep(ms, true);
  } catch (error) {
    if (/locked/.test(error.message)) return false;
    throw error;
  } finally {
    db.close();
  }
}

/** `strike` gets a healthy process of the role `on`, and 100 to 1000 `ms`. It gives false if it missed. */
const fault = (name, on, weight, strike) => Array(weight).fill({ name, on, strike });

const ANYWHERE = [
  fault('worker killed', 'worker', 4, kill),
  fault('worker stopped', 'worker', 2, stop),
  fault('worker frozen briefly', 'worker', 2, pause),
  fault('worker frozen past its lease', 'worker', 1, freezePastTheLease),
  fault('event loop blocked past the lease', 'worker', 1, block),
  fault('worker killed in a fan-out', 'fan-out', 2, inAFanOut(kill)),
  fault('worker frozen past its lease in a fan-out', 'fan-out', 1, inAFanOut(freezePastTheLease)),
  fault('producer killed', 'producer', 2, kill),
  fault('producer frozen', 'producer', 1, pause),
].flat();

const ON_THE_WIRE = [
  fault('reply lost: enqueue', 'producer', 2, loseReply(CALLS.enqueue)),
  fault('reply lost: claim', 'worker', 2, loseReply(CALLS.claim)),
  fault('reply lost: settle', 'worker', 2, loseReply(CALLS.settle)),
  fault('reply lost: step', 'worker', 1, loseReply(CALLS.step)),
  fault('reply lost: children', 'worker', 2, loseReply(CALLS.children)),
  fault('request delivered late', 'worker', 1, delayRequest(CALLS.children)),
  fault('request delivered late', 'producer', 1, delayRequest(CALLS.enqueue)),
  fault('request delivered late', 'worker', 1, delayRequest(CALLS.claim)),
  fault('black hole', 'worker', 1, blackHole),
  fault('black hole', 'producer', 1, blackHole),
].flat();

export const OF_A_CLUSTER = [
  fault('slot moved', 'store', 2, atTheSlot(moveSlot)),
  fault(
    'planned failover',
    'store',
    1,
    atTheSlot(({ server, slot }) => server.failOver(slot)),
  ),
  fault('master killed', 'store', 1, atTheSlot(crash)),
].flat();

export const OF_POSTGRES = [
  fault('Postgres crashed and restarted', 'store', 3, restart),
  fault('backends killed', 'store', 3, killBackends),
].flat();

export const FAULTS = {
  sqlite: [...ANYWHERE, ...fault('database locked', 'store', 2, lock)],
  redis: [
    ANYWHERE,
    fault('Redis killed and restarted', 'store', 3, restart),
    fault('scripts flushed', 'store', 1, ({ server }) => server.call('script', 'flush')),
    ON_THE_WIRE,
  ].flat(),
  postgres: [ANYWHERE, OF_POSTGRES, ON_THE_WIRE].flat(),
  cluster: [ANYWHERE, OF_A_CLUSTER, ON_THE_WIRE].flat(),
};
