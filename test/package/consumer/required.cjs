const { connect, defineJob } = require('fairturn');
const { createTestClient } = require('fairturn/testing');
const { createDashboard } = require('fairturn/web');

async function main() {
  const greet = defineJob({ name: 'Greet', run: (name) => console.log(`Hello, ${name}`) });
  const client = await connect({ url: 'sqlite:required.db' });
  await client.enqueue(greet, 'CommonJS');
  const worker = await client.work({ jobs: [greet], untilEmpty: true });
  await worker.stopped;
  await client.close();
  console.log(typeof createTestClient, typeof createDashboard);
}

void main();
