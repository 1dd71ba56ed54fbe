// Whatever is done to them, a sequence's jobs are a list: its first may go on, and the rest are blocked in order.
import { PermanentError } from 'fairturn';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { gatedJob } from '../support/jobs.ts';
import { seeded } from '../support/properties.ts';
import { remainsIn } from '../support/remains.ts';
import { postgres, redis, sqlite } from '../support/stores.ts';

const ON_A_JOB = [
  'complete',
  'complete',
  'fail',
  'die',
  'cancel',
  'delete',
  'retry',
  'retry',
  'raise',
  'postpone',
];
const step = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      enqueue: fc.constantFrom('a', 'b'),
      isDelayed: fc.constantFrom(false, false, true),
    }),
  },
  { weight: 10, arbitrary: fc.record({ action: fc.constantFrom(...ON_A_JOB), target: fc.nat() }) },
  { weight: 1, arbitrary: fc.record({ onQueue: fc.constantFrom('pause', 'resume', 'resume', 'clear') }) },
);

/** `jobs` are in order of joining. Each has the `state` that it is in, or will be in once it is first. */
class Model {
  jobs = [];
  isPaused = false;

  stateOf(job) {
    const isFirst =
      job === this.jobs.find(({ sequence, state }) => sequence === job.sequence && state !== 'dead');
    if (job.state !== 'dead' && !isFirst) return 'blocked';
    if (job.state === 'waiting' && !this.isPaused) job.state = 'running';
    return job.state;
  }

  remove(job) {
    this.jobs = this.jobs.filter((other) => other !== job);
  }
}

async function act(action, job, { model, client, gated }) {
  const [state, handle] = [model.stateOf(job), client.job(job.id)];
  const changes = async (call, states) => {
    expect(await call).toBe(states.includes(state));
    return states.includes(state);
  };
  if (['complete', 'fail', 'die'].includes(action)) {
    if (state !== 'running') return;
    if (action === 'complete') {
      gated.finish(job.input);
      return model.remove(job);
    }
    gated.fail(job.input, action === 'die' ? new PermanentError('dead') : new Error('later'));
    job.state = action === 'die' ? 'dead' : 'retrying';
  } else if (action === 'cancel') {
    if (await changes(handle.cancel(), ['waiting', 'scheduled', 'blocked', 'retrying', 'running']))
      model.remove(job);
    if (state === 'running') gated.finish(job.input);
  } else if (action === 'delete') {
    if (await changes(handle.delete(), ['waiting', 'scheduled', 'blocked', 'retrying', 'dead']))
      model.remove(job);
  } else if (action === 'raise') {
    await changes(handle.setPriority(++job.priority), ['waiting', 'scheduled', 'blocked', 'retrying']);
  } else if (action === 'postpone') {
    if (
      await changes(handle.reschedule({ delay: `${++job.priority + 1}h` }), [
        'waiting',
        'scheduled',
        'retrying',
      ])
    )
      job.state = state === 'retrying' ? state : 'scheduled';
  } else if (await changes(handle.retry(), ['scheduled', 'retrying', 'dead'])) {
    if (state === 'dead') model.jobs = [...model.jobs.filter((other) => other !== job), job];
    job.state = 'waiting';
  }
}

async function expectAsModelled({ model, client, gated }) {
  const states = model.jobs.map((job) => model.stateOf(job));
  const inState = (state) => model.jobs.filter((_, index) => states[index] === state);
  const seen = async () => ({
    states: await Promise.all(model.jobs.map(async ({ id }) => (await client.job(id).get())?.state)),
    running: new Set(gated.running.keys()),
    leased: (await client.queue('default').stats()).running,
    blocked: (await client.jobs({ state: 'blocked' })).jobs.map(({ id }) => id),
  });
  await expect.poll(seen, { interval: 2 }).toEqual({
    states,
    running: new Set(inState('running').map(({ input }) => input)),
    leased: inState('running').length,
    blocked: inState('blocked')
      .toSorted((a, b) => a.sequence.localeCompare(b.sequence))
      .map(({ id }) => id),
  });
}

test.for([sqlite, redis, postgres])('on $name a sequence is a list', async (store) => {
  const url = await store.create();
  const client = await openClient(url, { queues: { default: { dynamic: true, tenantConcurrency: 5 } } });
  const queue = client.queue('default');
  const gated = gatedJob({ backoff: () => '1h', retry: 1000 });
  await client.work({ jobs: [gated.job] });
  let inputs = 0;

  const property = fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 50 }), async (steps) => {
    const model = new Model();
    const trial = { model, client, gated };
    await queue.resume();
    for (const { enqueue: sequence, isDelayed, action, target, onQueue } of steps) {
      if (sequence) {
        const input = inputs++;
        const id = await client.enqueue(gated.job, input, {
          sequence,
          tenant: 't',
          delay: isDelayed ? '1h' : 0,
        });
        model.jobs.push({ id, input, sequence, priority: 0, state: isDelayed ? 'scheduled' : 'waiting' });
      } else if (onQueue === 'clear') {
        const cleared = model.jobs.filter((job) => ['blocked', 'waiting'].includes(model.stateOf(job)));
        expect(await queue.clear()).toBe(cleared.length);
        for (const job of cleared) model.remove(job);
      } else if (onQueue) {
        await queue[onQueue]();
        model.isPaused = onQueue === 'pause';
      } else if (model.jobs.length > 0) await act(action, model.jobs[target % model.jobs.length], trial);
      await expectAsModelled(trial);
    }
    for (const job of model.jobs.toReversed())
      await act(job.state === 'dead' ? 'delete' : 'cancel', job, trial);
    await expect.poll(() => remainsIn(url), { interval: 5 }).toEqual([]);
  });
  await fc.assert(property, { ...seeded(6), endOnFailure: true });
});
