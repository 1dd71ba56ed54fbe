import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { transform } from 'esbuild';
import { expect } from 'vitest';
import { forEachStore } from '../support/stores.ts';

/** Gives a program's output once its process has ended unaided. */
async function outputOf(url, body) {
  const source = `
    import { connect, defineJob } from 'fairturn';
    const client = await connect({ url: ${JSON.stringify(url)} });
    ${body}`;
  // Node 20 has no `await using` of its own.
  const { code } = await transform(source, { target: 'node20', format: 'esm' });
  const args = ['--input-type=module', '--eval', code];
  return (await promisify(execFile)(process.execPath, args, { timeout: 40_000 })).stdout.trim().split('\n');
}

forEachStore((conforms) => {
  conforms('keeps the process alive while a worker runs, and not for an idle client', [], async ({ url }) => {
    const output = await outputOf(
      url,
      `const job = defineJob({ name: 'Last', run: () => void worker.stop().then(() => console.log('stopped')) });
       const worker = await client.work({ jobs: [job] });
       setTimeout(() => client.enqueue(job), 300).unref();`,
    );
    expect(output).toEqual(['stopped']);
  });

  conforms('stops a worker and closes a client at the end of an await using block', [], async ({ url }) => {
    const output = await outputOf(
      url,
      `let worker;
       {
         await using _client = client;
         {
           await using started = await client.work({ jobs: [defineJob({ name: 'Any', run() {} })] });
           worker = started;
         }
         console.log(worker.status().state);
       }
       await client.enqueue('Any').catch((error) => console.log(error.code));`,
    );
    expect(output).toEqual(['stopped', 'CLIENT_CLOSED']);
  });
});
