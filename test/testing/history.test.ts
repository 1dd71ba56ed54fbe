import { defineJob } from 'fairturn';
import { createTestClient } from 'fairturn/testing';
import { expect, onTestFinished, test } from 'vitest';
import { recordingLogger } from '../support/clients.ts';

const at = (hours) => new Date(Date.UTC(2030, 0, 1, hours));

test("attempts, logs, listings, history and watch follow the kit's clock", async () => {
  const job = defineJob({
    name: 'Flaky',
    backoff: () => '1h',
    run(_, { attempt, log, stopSignal }) {
      log.info({ stopping: stopSignal.aborted }, 'trying');
      if (attempt < 3) throw new Error('not yet');
    },
  });
  const worker = { jobs: [job], keep: '2d', keepLogs: true };
  const client = await createTestClient({ now: at(0), logger: recordingLogger(), worker });
  onTestFinished(() => client.close());
  const handle = client.job(await client.enqueue(job));
  const watch = handle.watch();
  await watch.next();
  await client.drain({ for: '3h', allowFailures: true });

  let last;
  for await (last of watch);
  expect(last).toMatchObject({
    endedAt: at(2),
    attemptLog: [0, 1, 2].map((hours) => ({ startedAt: at(hours) })),
  });
  expect(await handle.logs()).toMatchObject(
    [0, 1, 2].map((hours) => ({ at: at(hours), fields: { stopping: false } })),
  );
  expect((await client.jobs({ state: 'completed', since: at(2), until: at(3) })).jobs).toHaveLength(1);
  expect(await client.history()).toMatchObject([
    { from: at(0), failed: 1 },
    { from: at(1), failed: 1 },
    { from: at(2), completed: 1 },
  ]);

  const rows = async () =>
    (await client.core.ready()).records.history('[null,null]', {
      spanMs: 3_600_000,
      fromMs: +at(0),
      toMs: +at(3),
    });
  expect(await rows()).toHaveLength(3);
  await client.advance('31d');
  expect(await rows()).toEqual([]);
});
