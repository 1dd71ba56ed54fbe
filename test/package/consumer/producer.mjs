import { connect, defineJob } from 'fairturn';

async function main() {
  const client = await connect({ url: process.argv[2], queues: { default: { dynamic: true } } });
  console.log(await client.enqueue(defineJob({ name: 'Greet' }), 'bundle', { priority: 3 }));
  await client.close();
}

void main();
