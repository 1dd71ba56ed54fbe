// Random trees of flows that fail at random, while an operator does random things to any of their jobs.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { drain, openClientWithClock } from '../support/clients.ts';
import { listed } from '../support/flows.ts';
import { assertUntilSeen } from '../support/properties.ts';
import { remainsIn } from '../support/remains.ts';
import { postgres, redis, sqlite } from '../support/stores.ts';
import { PROMISES } from './flow-promises.ts';
import { QUEUES, tree, treeJob } from './flow-trees.ts';

const LIVE = ['waiting', 'running', 'blocked', 'scheduled', 'retrying'];
/** So few that the sweep for missing jobs, which takes five minutes, can't free a parent that hangs. */
const MOST_ROUNDS = 100;
const ROUND_MINUTES = 2 / 60;

const ACTIONS = ['cancel', 'delete', 'retry', 'retry', 'retry', 'retry', 'setPriority', 'clear'];
const action = fc.record({
  kind: fc.constantFrom(...ACTIONS),
  target: fc.nat(),
  /** How many chances to act the operator first lets go by. */
  after: fc.integer({ min: 0, max: 8 }),
});

/** One slot runs the jobs, and the operator acts while a handler pauses or the worker is idle, so the ledger's order is true. */
class Trial {
  ledger = [];
  #client;
  #actions;
  #chances = 0;

  constructor(client, actions) {
    this.#client = client;
    this.#actions = [...actions];
  }

  /** Gives the note's place in the ledger, which serves as a value that nothing else has. */
  note = (what, fields) => this.ledger.push({ what, at: this.ledger.length, ...fields }) - 1;

  hasHappened = (what, place) => this.ledger.some((note) => note.what === what && note.place === place);

  pause = async () => {
    if (this.#chances++ >= this.#actions[0]?.after) await this.act();
  };

  /** Says whether there was an action left. */
  async act() {
    const { kind, target } = this.#actions.shift() ?? {};
    this.#chances = 0;
    if (kind === 'clear') await this.#clear(Object.keys(QUEUES)[target % 2]);
    else if (kind) await this.#actOnAJob(kind, target);
    return kind !== undefined;
  }

  /** In an order that doesn't depend on ids. */
  async jobsIn(states) {
    const lists = await Promise.all(states.map((state) => listed(this.#client, state)));
    return lists.flat().toSorted((a, b) => a.input.above.length - b.input.above.length);
  }

  async #actOnAJob(kind, target) {
    const jobs = await this.jobsIn(kind === 'retry' ? ['dead', 'retrying', 'scheduled'] : [...LIVE, 'dead']);
    if (jobs.length === 0) return;
    const { id, input, queue } = jobs[target % jobs.length];
    const job = this.#client.job(id);
    if (kind === 'setPriority') {
      if (QUEUES[queue].dynamic) await job.setPriority((target % 5) - 2);
    } else if (await job[kind]())
      this.note(kind === 'retry' ? 'retried' : 'removed', { id, place: input.place });
  }

  /** A clear names no jobs, so they are those that it took from the queue. */
  async #clear(queue) {
    const before = await this.jobsIn(['waiting', 'blocked']);
    await this.#client.queue(queue).clear();
    const left = new Set((await this.jobsIn([...LIVE, 'dead'])).map(({ id }) => id));
    for (const { id, input } of before.filter((job) => job.queue === queue && !left.has(job.id)))
      this.note('removed', { id, place: input.place });
  }
}

async function runRound(client, trial, job) {
  const worker = await client.work({
    jobs: [job],
    queues: Object.keys(QUEUES),
    concurrency: 1,
    untilEmpty: true,
  });
  for (const what of ['completed', 'failed', 'dead'])
    worker.on(what, ({ job: { id, input }, result, error }) =>
      trial.note(what, { id, place: input.place, result, call: error?.call }),
    );
  worker.on('error', (error) => trial.note('error', { error }));
  await worker.stopped;
}

test.for([sqlite, redis, postgres])(
  'on $name flows keep their promises, whatever an operator does',
  { timeout: 600_000 },
  async (store) => {
    const url = await store.create();
    const { client, passMinutes } = await openClientWithClock(url, { queues: QUEUES });
    // Were a server's own clock to overtake this one, it would wake a sleeper again and again.
    passMinutes(60);
    const seen = new Set();

    const actions = fc.array(action, { minLength: 4, maxLength: 16 });
    const property = fc.asyncProperty(tree, actions, async (root, planned) => {
      const trial = new Trial(client, planned);
      const job = treeJob(trial);
      await client.enqueue(job, { place: 'root', above: [], ...root }, { tenant: 't' });
      for (let round = 0; round < MOST_ROUNDS; round++) {
        await runRound(client, trial, job);
        passMinutes(ROUND_MINUTES);
        if ((await trial.jobsIn([...LIVE, 'dead'])).length === 0) break;
        if (!(await trial.act()) && (await trial.jobsIn(LIVE)).length === 0) break;
      }
      expect(await trial.jobsIn(LIVE), 'jobs that hang').toEqual([]);
      expect(trial.ledger.filter(({ what }) => what === 'error')).toEqual([]);
      for (const check of PROMISES) check(trial.ledger);

      await client.deleteJobs({ state: 'dead' });
      // A parent that died before its children did has an errand that is put off.
      passMinutes(1);
      await drain(client, { jobs: [job] });
      expect(await remainsIn(url)).toEqual([]);
      for (const { what } of trial.ledger) seen.add(what);
    });
    await assertUntilSeen(property, 6, seen, ['stepped', 'given', 'refused', 'dead', 'retried', 'removed']);
  },
);
