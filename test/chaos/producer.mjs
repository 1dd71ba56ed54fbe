// Enqueues until `count` jobs are accepted, at most one for each `msPerJob`, and keeps `reserve` of them for later.
import { setTimeout as sleep } from 'node:timers/promises';
import { EnqueueError } from './library.mjs';
import { connectToChaos } from './connect.mjs';
import { randomPlan } from './flow-plans.mjs';
import { ledgerWriter } from './ledger.mjs';
import { seeded } from './random.mjs';
import { FLOW_EVERY, QUEUES, WIDE_EVERY } from './settings.mjs';

const LARGEST_BATCH = 100;

const settings = JSON.parse(process.argv[2]);
const { name, url, redis, folder, seed, count, msPerJob, sequences, hasFlows, hasLimits } = settings;
const note = ledgerWriter(folder, name);
const random = seeded(`${seed}:${name}`);
process.once('disconnect', () => process.exit());
process.on('message', (change) => Object.assign(settings, change)).channel.unref();
let offered = 0;
const cancels = [];

function nextItem() {
  const number = sequences && random.chance(0.25) ? random.between(1, sequences) : undefined;
  // A sequence stays in one queue and tenant.
  const names = Object.keys(QUEUES);
  const queue = number ? names[number % names.length] : random.pick(names);
  const isLimited = hasLimits && queue === 'limited';
  const hold = isLimited && random.chance(0.02) ? random.pick(['tenant', 'tenant', 'queue']) : undefined;
  const tenant = `t${number ? number % 5 : random.between(1, 5)}`;
  const ms = random.chance(0.002) ? random.between(500, 1500) : random.between(0, 30);
  return {
    queue,
    input: { job: `${name}/${offered++}`, ms, failsOnce: random.chance(0.02), hold },
    ...(isLimited && { cost: random.between(1, 5) }),
    ...(queue !== 'plain' && { priority: random.between(-2, 2), tenant }),
    ...(number && { sequence: `${name}/sequence ${number}` }),
    ...(random.chance(0.05) && { delay: `${random.between(1, 1000)}ms` }),
  };
}

/** Turns every so many into the root of a flow. */
function nextItemOrFlow() {
  const number = offered / FLOW_EVERY - 0.5;
  const item = nextItem();
  if (!hasFlows || !Number.isInteger(number)) return item;
  const isDoomed = !item.sequence && random.chance(0.15);
  const plan = randomPlan(random, { isWide: number % WIDE_EVERY === 1, isDoomed });
  return { ...item, input: { job: item.input.job, plan, isDoomed } };
}

async function cancelLater(client, id, job, ms) {
  await sleep(ms);
  try {
    if (await client.job(id).cancel()) note('cancelled', { job });
  } catch (error) {
    if (error.code !== 'STORE_UNAVAILABLE') throw error;
  }
}

/** A flow goes alone. Says how many were accepted. */
async function send(client, items) {
  const jobs = items.map(({ input }) => input.job);
  const { input, ...options } = items[0];
  const kind = input.plan ? 'Flow' : 'Chaos';
  const flow = input.plan && { ...input, tenant: options.tenant };
  note('offered', { jobs, sequences: items.map(({ sequence }) => sequence), flow });
  try {
    const id = await (items.length === 1
      ? client.enqueue(kind, input, options)
      : client.enqueueMany(kind, items));
    if (input.isDoomed) cancels.push(cancelLater(client, id, input.job, random.between(0, 1000)));
  } catch (error) {
    if (!(error instanceof EnqueueError) || error.code !== 'STORE_UNAVAILABLE') throw error;
    note(error.stored === 'no' ? 'refused' : 'unsure', { jobs });
    return 0;
  }
  note('accepted', { jobs });
  return jobs.length;
}

const client = await connectToChaos(url, { redis });
process.send({ left: count });
for (let left = count; left > 0; ) {
  while (left <= settings.reserve) await sleep(20);
  const items = Array.from(
    { length: Math.min(random.between(1, LARGEST_BATCH), left - settings.reserve) },
    nextItemOrFlow,
  );
  const together = random.chance(0.5) && !items.some(({ input }) => input.plan);
  const calls = together ? [items] : items.map((item) => [item]);
  const rest = sleep(items.length * msPerJob);
  for (const stored of await Promise.all(calls.map((call) => send(client, call)))) left -= stored;
  process.send({ left });
  await rest;
}
await Promise.all(cancels);
await client.close();
