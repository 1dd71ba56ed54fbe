import { defineJob } from 'fairturn';
import { expect, onTestFinished } from 'vitest';
import { drain } from '../support/clients.ts';
import { failingJob, gatedJob, numbered } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

const NEEDS = ['results'];

/** Resolves once the watch has given its first. `seen` fills as it goes on. */
async function watching(handle, options?) {
  const seen = [];
  const done = (async () => {
    for await (const job of handle.watch(options)) seen.push(job);
    return seen;
  })();
  await Promise.race([done, expect.poll(() => seen.length, { interval: 2 }).toBeGreaterThan(0)]);
  const reaches = (wanted) => expect.poll(() => seen.at(-1), { interval: 2 }).toMatchObject(wanted);
  return { seen, done, reaches };
}

/** The store's own watch on one job, with no poll behind it. What it gives makes a change, and waits for the hint. */
async function hintsAbout(client, id) {
  let hints = 0;
  const { records } = await client.core.ready();
  const watch = records.watch((ids) => (hints += Number(ids?.includes(id) ?? true)));
  onTestFinished(() => watch.close());
  const glance = async () => (await watch.glance([id]))[0];
  await watch.mark([id]);
  await expect.poll(async () => (await glance()) && watch.isListening, { interval: 2 }).toBe(true);
  return async (change) => {
    const [before, heard] = [await glance(), hints];
    await change();
    await expect.poll(glance, { interval: 2 }).not.toEqual(before);
    await expect.poll(() => hints, { interval: 2 }).toBeGreaterThan(heard);
    return glance();
  };
}

forEachStore((conforms) => {
  conforms('watch gives each state and progress of a job, to its end', NEEDS, async ({ client, open }) => {
    const { job, running, fail, finish } = gatedJob({ keep: '1h', backoff: () => '1h' });
    const handle = (await open()).job(await client.enqueue(job, 'a', { delay: '1h' }));
    const { done, reaches } = await watching(handle);
    await handle.retry();
    await reaches({ state: 'waiting' });
    await client.work({ jobs: [job] });
    await reaches({ state: 'running' });
    await expect.poll(() => running.has('a')).toBe(true);
    fail('a', new Error('once'));
    await reaches({ state: 'retrying' });
    await handle.retry();
    await expect.poll(() => running.has('a')).toBe(true);
    for (const progress of [1, 2]) {
      await running.get('a').progress(progress);
      await reaches({ state: 'running', attempt: 2, progress });
    }
    finish('a', 'done');
    const seen = await done;
    expect(seen[0].state).toBe('scheduled');
    expect(seen.at(-1)).toEqual(await handle.get());
    expect(seen.at(-1)).toMatchObject({ state: 'completed', result: 'done', progress: 2 });
    const shown = seen.map(({ state, attempt, progress }) => `${state} ${attempt} ${progress}`);
    expect(shown.filter((each, index) => each === shown[index - 1])).toEqual([]);
  });

  conforms('the store hints at each change of a marked job', NEEDS, async ({ client, open }) => {
    const { job, running, finish } = gatedJob();
    const [, id] = await client.enqueueMany(job, numbered('j', 2), { sequence: 'one' });
    const after = await hintsAbout(await open(), id);
    const worker = await client.work({ jobs: [job] });
    await expect.poll(() => running.has('j0')).toBe(true);
    worker.quiet();
    await after(() => finish('j0'));
    await after(() => client.job(id).reschedule({ delay: '1h' }));
    await after(() => client.job(id).retry());
    await after(() => client.work({ jobs: [job] }));
    await expect.poll(() => running.has('j1')).toBe(true);
    await after(() => running.get('j1').progress('a'));
    await after(() => running.get('j1').progress('b'));
    expect(await after(() => finish('j1'))).toEqual({ kind: 'ended', fate: 'completed' });
  });

  conforms('the store hints at a parent that resumes', ['flows'], async ({ client, open }) => {
    const child = defineJob({ name: 'Child', queue: 'children', run: () => 1 });
    const parent = defineJob({ name: 'Parent', run: (_, job) => job.child('only', child) });
    const id = await client.enqueue(parent);
    await drain(client, { jobs: [parent] });
    const after = await hintsAbout(await open(), id);
    expect(await after(() => drain(client, { jobs: [child] }))).toMatchObject({ kind: 'live' });
  });

  for (const keep of ['1h', undefined]) {
    conforms(`watch ends with the last state, where keep is ${keep}`, NEEDS, async ({ client, open }) => {
      const watcher = await open();
      const [quick, failing] = [defineJob({ name: 'Quick', keep, run() {} }), failingJob({ keep })];
      const { job: slow, running } = gatedJob({ keep });
      const cases = [
        ['completed', await client.enqueue(quick)],
        ['completed', await client.enqueue(quick, 1, { sequence: 'a' })],
        ['completed', await client.enqueue(quick, 1, { unique: 'a' })],
        ['expired', await client.enqueue(quick, 1, { expiresIn: '1ms' })],
        ['dead', await client.enqueue(failing, 1, { retry: 0 })],
        ['dead', await client.enqueue(failing, 1, { retry: false, sequence: 'b' })],
        ['cancelled', await client.enqueue(quick, 1, { delay: '1h' })],
        ['cancelled', await client.enqueue(slow, 'running')],
        ['scheduled', await client.enqueue(quick, 'deleted', { delay: '1h' })],
      ];
      const watches = await Promise.all(cases.map(([, id]) => watching(watcher.job(id))));
      await client.work({ jobs: [quick, failing, slow], lease: '500ms' });
      await expect.poll(() => running.size).toBe(1);
      for (const [state, id] of cases.slice(-3))
        await client.job(id)[state === 'cancelled' ? 'cancel' : 'delete']();
      const lasts = await Promise.all(watches.map(async ({ done }) => (await done).at(-1)));
      expect(lasts.map(({ state, id }) => [state, id])).toEqual(cases);
    });
  }

  conforms('a thousand watches all see their jobs complete', NEEDS, async ({ client, open }) => {
    const watcher = await open();
    const job = defineJob({ name: 'Quick', run: (input, { progress }) => progress(input) });
    const ids = await client.enqueueMany(job, numbered('j', 1000));
    const watches = ids.map((id) => watcher.job(id).watch());
    await Promise.all(watches.map((watch) => watch.next()));
    await drain(client, { jobs: [job], concurrency: 50 });
    for (const watch of watches) {
      const states = [];
      for await (const { state } of watch) states.push(state);
      expect(states.at(-1)).toBe('completed');
    }
  });

  conforms('watch ends on its signal, and fails for no job or a closed client', NEEDS, async ({ client }) => {
    const handle = client.job(await client.enqueue('Job'));
    const aborter = new AbortController();
    const [aborted, other] = [await watching(handle, { signal: aborter.signal }), await watching(handle)];
    aborter.abort();
    expect(await aborted.done).toHaveLength(1);
    expect(await handle.watch({ signal: aborter.signal }).next()).toEqual({ done: true });
    await expect(client.job('absent').watch().next()).rejects.toMatchObject({ code: 'JOB_NOT_FOUND' });
    expect(() => handle.watch({ signal: true })).toThrow('watch: signal must be an AbortSignal');
    await Promise.all([expect(other.done).rejects.toMatchObject({ code: 'CLIENT_CLOSED' }), client.close()]);
  });

  conforms('watch gives a job that has ended once', NEEDS, async ({ client }) => {
    const job = failingJob({ retry: 0 });
    const handle = client.job(await client.enqueue(job));
    await drain(client, { jobs: [job] });
    expect(await (await watching(handle)).done).toMatchObject([
      { state: 'dead', error: { message: 'boom' } },
    ]);
  });
});
