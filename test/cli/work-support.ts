import { join } from 'node:path';
import { expect } from 'vitest';
import { folderWith } from '../config/read.ts';
import { spawnCli } from '../support/cli.ts';
import { openClient } from '../support/clients.ts';

/** `Held` runs until the test writes a file that is named by its input, and ignores its signal. */
export const JOBS = `
import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { defineJob } from 'fairturn';

export const echo = defineJob({ name: 'Echo', run: (input: unknown, job) => job.log.info({ input }, 'ran') });
export const fail = defineJob({
  name: 'Fail',
  run(message: string) {
    throw new RangeError(message);
  },
});
export const held = defineJob({
  name: 'Held',
  async run(file: string, job) {
    job.log.info('holding');
    while (!existsSync(file)) await setTimeout(20);
  },
});
`;

/** A user's project in a new folder, with a client on the store that a worker there uses by default. */
export async function project(files = {}, url) {
  const cwd = folderWith({ 'jobs.ts': JOBS, ...files });
  const client = await openClient(url ?? `sqlite:${join(cwd, 'fairturn.db')}`);
  const start = (args, env = {}) => spawnCli(['work', ...args.split(' ').filter(Boolean)], { cwd, env });
  /** Runs a worker until its queues are empty, and gives its log. */
  const drain = async (args, env = {}) => {
    const result = await start(`${args} --until-empty`, env).exited;
    expect(result).toMatchObject({ status: 0, stderr: '' });
    return entriesOf(result);
  };
  return { cwd, client, start, drain };
}

export function entriesOf({ stdout }) {
  return stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export const echoed = (entries) => entries.filter(({ msg }) => msg === 'ran').map(({ input }) => input);

export const messages = (entries) => entries.map(({ msg }) => msg).join('\n');

/** Enqueues an `Echo` of each label, such as `a1`, to the queue that its letters name. */
export async function enqueueLabels(client, labels) {
  for (const label of labels.split(' '))
    await client.enqueue('Echo', label, { queue: label.replace(/\d+$/, '') });
}
