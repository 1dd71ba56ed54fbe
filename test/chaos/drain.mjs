// What an operator does once the faults are over, until the store is empty.

const ALL = { limit: 100_000 };
const AS_PLANNED = /^(as planned|The child of|[\d,]+ of the)/;

/** Cancels the doomed flows that their producers did not, and deletes each dead job of a flow once no parent can ask for it. */
async function tidyFlows(client, note, noted) {
  for (const { id, input } of (await client.jobs({ state: 'blocked', name: 'Flow', ...ALL })).jobs)
    if (input.isDoomed && (await client.job(id).cancel())) note('cancelled', { job: input.job });
  const { jobs } = await client.jobs({ state: 'dead', name: 'Flow', ...ALL });
  for (const { input, error, diedAt } of jobs)
    if (!AS_PLANNED.test(error.message) && !noted.has(input.job) && noted.add(input.job))
      note('buried', { job: input.job, reason: error.message, diedAtMs: diedAt.getTime() });
  for (const { id, parentId } of jobs)
    if (!parentId || !(await client.job(parentId).get())) await client.job(id).delete();
}

/**
 * A job that two kills have made a suspect runs alone, and a third kill then buries it: no system can tell it
 * from poison. It is noted, revived as an operator would, and must then finish like any other.
 */
async function isDrained(client, note) {
  for (const { id, input, error, diedAt } of (await client.jobs({ state: 'dead', name: 'Chaos' })).jobs) {
    note('buried', { job: input.job, reason: error.message, diedAtMs: diedAt.getTime() });
    await client.job(id).retry();
  }
  const isIdle = async () => (await client.queues()).every(({ waiting, running }) => waiting + running === 0);
  const hasNone = async (state) => (await client.jobs({ state, limit: 1 })).jobs.length === 0;
  // Twice round, so that a job which moves between two of the looks is still met.
  for (let round = 0; round < 2; round++) {
    for (const state of ['blocked', 'scheduled', 'retrying', 'dead'])
      if (!(await hasNone(state))) return false;
    if (!(await isIdle())) return false;
  }
  return true;
}

/** Gives a function to call until it says that the store is empty. */
export function drainer(client, note) {
  const noted = new Set();
  return () => tidyFlows(client, note, noted).then(() => isDrained(client, note));
}
