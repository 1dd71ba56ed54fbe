import { connect, defineJob } from 'fairturn';

const greet = defineJob({ name: 'Greet', run: (name) => console.log(`Hello, ${name}`) });

/** Two workers, which run until the process is ended. */
async function main() {
  const client = await connect({ url: process.argv[2] });
  await client.work({ jobs: [greet] });
  await client.work({ jobs: [greet] });
}

void main();
