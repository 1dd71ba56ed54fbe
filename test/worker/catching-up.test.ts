import { setImmediate } from 'node:timers/promises';
import { defineJob } from 'fairturn';
import { expect, test } from 'vitest';
import { openClientWithClock } from '../support/clients.ts';

const jobs = [defineJob({ name: 'Bystander', queue: 'elsewhere', run() {} })];

test("catching up waits for a chore that is under way, and doesn't take it for done", async () => {
  const { client, passMinutes } = await openClientWithClock('sqlite::memory:');
  passMinutes(1440);
  const keys = Array.from({ length: 450 }, (_, n) => `s${n}`);
  await Promise.all(keys.map((key) => client.schedule(key).set({ job: 'Digest', every: '1h' })));
  passMinutes(-1440);

  // The review of schedules goes by pages. Each but the first comes late.
  const store = await client.core.ready();
  const { openSession } = store;
  let isUnderWay;
  const underWay = new Promise((resolve) => (isUnderWay = resolve));
  store.openSession = (...given) => {
    const session = openSession(...given);
    const { cells } = session.upkeep;
    const { page } = cells;
    cells.page = async (group, after) => {
      if (after) isUnderWay();
      for (let turns = after ? 1000 : 0; turns > 0; turns--) await setImmediate();
      return page(group, after);
    };
    return session;
  };

  const worker = await client.work({ jobs });
  await underWay;
  await worker.catchUp();
  const dueTimes = (await client.schedules()).map(({ nextRunAt }) => nextRunAt.getTime());
  await worker.stop();
  expect(Math.max(...dueTimes)).toBeLessThanOrEqual(client.core.clock.now() + 3_600_000);
});
