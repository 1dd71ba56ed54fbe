const { connect, defineJob } = require('fairturn');
const { createMetrics } = require('fairturn/metrics');
const { createTestClient } = require('fairturn/testing');
const { createDashboard } = require('fairturn/web');

async function main() {
  const greet = defineJob({ name: 'Greet', run: (name) => console.log(`Hello, ${name}`) });
  const client = await connect({ url: 'sqlite:required.db' });
  await client.enqueue(greet, 'CommonJS');
  const worker = await client.work({ jobs: [greet], untilEmpty: true });
  await worker.stopped;
  require('node:assert').match(
    await createMetrics(client, { workers: [worker] }).metrics(),
    /^fairturn_slots/m,
  );
  await client.close();
  console.log(typeof createTestClient, typeof createDashboard);
}

void main();
