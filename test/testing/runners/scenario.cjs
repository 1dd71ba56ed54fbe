const assert = require('node:assert');

/** Much of the kit in one go, for each runner to call with its own copy of the library. */
module.exports = async function scenario({ defineJob, FairturnError }, { createTestClient }) {
  const flaky = defineJob({
    name: 'Flaky',
    backoff: () => '1h',
    run(input, job) {
      if (job.attempt === 1) throw new Error('not yet');
      return input.id;
    },
  });
  const client = await createTestClient({ worker: { jobs: [flaky] } });
  await client.enqueue(flaky, { id: 7 }, { delay: '5m' });
  await client.assertEnqueued(flaky, { input: { id: 7 }, delay: '5m' });
  await assert.rejects(client.assertNotEnqueued(flaky), /Flaky \{ id: 7 \}/);
  await assert.rejects(client.advance('soon'), FairturnError);

  await client.advance('5m');
  await assert.rejects(client.drain(), /not yet/);
  const [retry] = await client.drain({ for: '1h' });
  assert.strictEqual(retry.result, 7);
  assert.strictEqual(await client.run(flaky, { id: 8 }, { attempt: 2 }), 8);
  // The client is left open: that must not keep the runner from exiting.
};
