import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import { drain } from './clients.ts';

export const FLOWS = ['flows'];

export const items = (inputs, options = {}) => inputs.map((input) => ({ input, ...options }));
export const upTo = (length) => Array.from({ length }, (_, index) => index);

/** A job that is kept, so that its result can be read. */
export const parentJob = (run, options = {}) => defineJob({ name: 'Parent', keep: '1h', run, ...options });

/** Doubles its input, in a queue of its own. It fails for the inputs in `failing`, and records each run in `ran`. */
export function doublingJob(options = {}) {
  const ran = [];
  const failing = new Set();
  const job = defineJob({
    name: 'Double',
    queue: 'kids',
    retry: 0,
    ...options,
    run(input) {
      ran.push(input);
      if (failing.has(input)) throw new RangeError(`no ${input}`);
      return input * 2;
    },
  });
  return { job, ran, failing };
}

/** Enqueues the first of `jobs`, drains them all with one slot, and gives what became of it. */
export async function runFlow(client, jobs, input, options) {
  const id = await client.enqueue(jobs[0], input, options);
  await drain(client, { jobs });
  return client.job(id).get();
}

/** Enqueues a parent and runs only its queue, so that it is left waiting for children in another. */
export async function suspend(client, jobs, input, options) {
  const id = await client.enqueue(jobs[0], input, options);
  await drain(client, { jobs, queues: [options?.queue ?? jobs[0].queue] });
  expect((await client.job(id).get()).state).toBe('blocked');
  return id;
}

export async function listed(client, state, filter = {}) {
  return (await client.jobs({ state, limit: 100_000, ...filter })).jobs;
}

export const stateOf = async (client, id) => (await client.job(id).get())?.state;
