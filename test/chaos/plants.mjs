// Wrongs done behind the ledger's back, to show that the audit can fail.
import { readLedger } from './ledger.mjs';

export const PLANTS = {
  async loss({ client, eventually }) {
    await client.queue('plain').pause();
    await eventually(async () => {
      const waiting = (await client.queue('plain').peek()).findLast(({ attempt }) => attempt === 0);
      return waiting && client.job(waiting.id).cancel();
    }, 'a job to cancel');
    await client.queue('plain').resume();
  },

  async double({ client, eventually, folder }) {
    const { job } = await eventually(
      () => readLedger(folder).find(({ what }) => what === 'finished'),
      'a job to repeat',
    );
    await client.enqueue('Chaos', { job, ms: 0 }, { queue: 'plain' });
  },
};
