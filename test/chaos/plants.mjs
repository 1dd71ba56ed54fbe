// Wrongs done behind the ledger's back, to show that the audit can fail.
import { readLedger } from './ledger.mjs';

/** Starts a flow of three children, and hands one of them to `wrong` before any has run. */
async function withAChild({ client, eventually, note }, wrong) {
  const call = { name: 'kids', kind: 'children', plans: [{}, {}, {}], queue: 'plain', handling: 'settled' };
  const flow = { job: 'planted', plan: { stages: [[call]] } };
  await client.queue('plain').pause();
  note('offered', { jobs: [flow.job], flow });
  const parentId = await client.enqueue('Flow', flow, { queue: 'ranked' });
  note('accepted', { jobs: [flow.job] });
  await wrong(
    await eventually(async () => (await client.jobs({ state: 'waiting', parentId })).jobs[0], 'a child'),
  );
  await client.queue('plain').resume();
}

export const PLANTS = {
  async loss({ client, eventually }) {
    await client.queue('plain').pause();
    await eventually(async () => {
      const waiting = (await client.queue('plain').peek()).findLast(
        ({ name, attempt }) => name === 'Chaos' && attempt === 0,
      );
      return waiting && client.job(waiting.id).cancel();
    }, 'a job to cancel');
    await client.queue('plain').resume();
  },

  async double({ client, eventually, folder }) {
    const finishedAlone = (notes) => {
      const alone = notes.flatMap(({ jobs, sequences = [], flow }) =>
        sequences.map((key, index) => !key && !flow && jobs[index]),
      );
      return notes.find(({ what, job }) => what === 'finished' && alone.includes(job));
    };
    const { job } = await eventually(() => finishedAlone(readLedger(folder)), 'a job to repeat');
    await client.enqueue('Chaos', { job, ms: 0 }, { queue: 'plain' });
  },

  async disorder({ client, note }) {
    const jobs = ['planted/0', 'planted/1'];
    note('offered', { jobs, sequences: ['planted', 'planted'] });
    const items = jobs.toReversed().map((job) => ({ input: { job, ms: 5 } }));
    await client.enqueueMany('Chaos', items, { queue: 'plain', sequence: 'planted' });
    note('accepted', { jobs });
  },

  'lost-child': (scene) => withAChild(scene, ({ id }) => scene.client.job(id).delete()),

  'twin-child': (scene) =>
    withAChild(scene, ({ input }) => scene.client.enqueue('Flow', input, { queue: 'plain' })),
};
