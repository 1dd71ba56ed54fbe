import { defineJob } from 'fairturn';

/** A job that records its inputs in `ran`, in the order in which they start. */
export function recordingJob(options = {}) {
  const ran = [];
  const job = defineJob({ name: 'Record', ...options, run: (input) => void ran.push(input) });
  return { job, ran };
}

/** A job that runs until the test calls `finish(input)` or `fail(input)`. `running` maps inputs to their contexts. */
export function gatedJob(options = {}) {
  const started = [];
  const running = new Map();
  const gates = new Map();
  const job = defineJob({
    name: 'Gated',
    ...options,
    run: (input, context) =>
      new Promise((resolve, reject) => {
        started.push(input);
        running.set(input, context);
        gates.set(input, { resolve, reject });
      }),
  });
  const open = (how) => (input, value) => {
    running.delete(input);
    gates.get(input)[how](value);
  };
  return { job, started, running, finish: open('resolve'), fail: open('reject') };
}

export async function waitingInputs(client, queue = 'default') {
  return (await client.queue(queue).peek({ limit: 10_000 })).map((job) => job.input);
}

/** Collects a worker's events by name: `completed`, `failed`, `dead`, `cancelled`, `expired` and `error`. */
export function eventsOf(worker) {
  const events = { completed: [], failed: [], dead: [], cancelled: [], expired: [], error: [] };
  for (const [name, heard] of Object.entries(events)) worker.on(name, (event) => void heard.push(event));
  return events;
}

/** A job whose every attempt throws `error`. */
export function failingJob(options = {}, error = new Error('boom')) {
  return defineJob({ name: 'Failing', ...options, run: () => Promise.reject(error) });
}

/** Items for `enqueueMany` whose inputs are `${label}0`, `${label}1` and so on. */
export function numbered(label, length, options = {}) {
  return Array.from({ length }, (_, index) => ({ input: `${label}${index}`, ...options }));
}
