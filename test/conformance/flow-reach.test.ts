// What a child inherits, and how cancel, delete and priority reach down.
import { defineJob, PermanentError } from 'fairturn';
import { expect, vi } from 'vitest';
import { handedBack } from '../../dist/job/destination.js';
import { readJob } from '../../dist/job/payload.js';
import { deferred } from '../../dist/support/waiting.js';
import { drain, openClientWithClock } from '../support/clients.ts';
import {
  doublingJob,
  FLOWS,
  items,
  listed,
  parentJob,
  runFlow,
  stateOf,
  suspend,
  upTo,
} from '../support/flows.ts';
import { gatedJob } from '../support/jobs.ts';
import { remainsIn } from '../support/remains.ts';
import { openSession } from '../support/sessions.ts';
import { forEachStore } from '../support/stores.ts';

/** Ends a worker's only lease behind its back, as recovery would. */
async function takeJobFrom(client, { id }, destinationOf) {
  const session = await openSession(client, { id });
  const [lease] = await session.unknownLeases(() => false);
  await session.exchange([{ lease, destination: destinationOf(readJob(lease.payload, lease.queue)) }]);
}

/** A root, `width` middles in its own queue, and `leaves` under each of those in the queue `kids`. */
function tree(width, leaves, leafOptions) {
  const leaf = doublingJob(leafOptions);
  const middle = defineJob({
    name: 'Middle',
    run: (_, job) => job.children('leaves', leaf.job, items(upTo(leaves))),
  });
  const root = defineJob({
    name: 'Root',
    run: (_, job) => job.children('middles', middle, items(upTo(width))),
  });
  return { ...leaf, jobs: [root, middle, leaf.job] };
}

const DYNAMIC = { queues: { default: { dynamic: true }, kids: { dynamic: true } } };
const prioritiesIn = async (client, state) => (await listed(client, state)).map(({ priority }) => priority);

/** A parent that has made a child, and goes on running until `gate` is resolved. */
function lingeringParent(double, afterwards) {
  const gate = deferred();
  const job = defineJob({
    name: 'Parent',
    async run(_, context) {
      const early = context.child('early', double, 1);
      await gate.promise;
      return afterwards(context, early);
    },
  });
  return { job, gate };
}

forEachStore((conforms) => {
  conforms(
    'a child passes through middleware, and inherits what its queue takes',
    FLOWS,
    async ({ open }) => {
      const seen = [];
      const middleware = (request, next) => {
        seen.push(request.options.tenant);
        if (request.input === 'moved') request.options.queue = 'plain';
        return next();
      };
      const queues = { ...DYNAMIC.queues, aging: { dynamic: true, agingPerMinute: 1 } };
      const client = await open({ queues, middleware: [middleware] });
      const kid = defineJob({ name: 'Kid', queue: 'kids' });
      const parent = parentJob((_, job) =>
        Promise.all([
          job.children('kids', kid, [
            { input: 'heir' },
            { input: 'own', priority: 1, tenantWeight: 2 },
            { input: 'other', tenant: 'b' },
            { input: 'aging', queue: 'aging' },
            { input: 'moved' },
          ]),
          job.child('defined', defineJob({ name: 'Kid', queue: 'kids', priority: 0 }), 'defined'),
        ]),
      );
      await suspend(client, [parent], undefined, { tenant: 'a', tenantWeight: 3, priority: 7 });
      const { records } = await client.core.ready();
      const facts = {};
      for (const { id, input, priority, tenant } of await listed(client, 'waiting'))
        facts[input] = [tenant, priority, JSON.parse((await records.find(id)).payload).tenant_weight];
      expect(facts).toEqual({
        heir: ['a', 7, 3],
        own: ['a', 1, 2],
        other: ['b', 7, undefined],
        aging: ['a', 7, undefined],
        moved: ['a', 0, undefined],
        defined: ['a', 0, 3],
      });
      expect(seen.sort().join('')).toBe('aaaaaab');
    },
  );

  for (const how of ['cancel', 'delete']) {
    conforms(`${how} reaches every descendant before it resolves`, FLOWS, async ({ client, url }) => {
      const { jobs } = tree(12, 300);
      const id = await suspend(client, jobs);
      expect((await client.queue('kids').stats()).waiting).toBe(3600);
      expect(await client.job(id)[how]()).toBe(true);
      expect(await remainsIn(url)).toEqual([]);
    });

    conforms(`a worker finishes a ${how} that was cut off`, FLOWS, async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url);
      const { jobs } = tree(3, 5);
      const id = await suspend(client, jobs);
      const { journals } = await client.core.ready();
      const find = journals.find.bind(journals);
      const cut = vi
        .spyOn(journals, 'find')
        .mockImplementationOnce(find)
        .mockRejectedValue(new Error('cut off'));
      await expect(client.job(id)[how]()).rejects.toThrow('cut off');
      cut.mockRestore();
      expect((await client.queue('kids').stats()).waiting).toBe(15);
      passMinutes(1);
      await client.work({ jobs, queues: ['idle'] });
      await expect.poll(() => remainsIn(url)).toEqual([]);
    });
  }

  conforms(
    'a parent that is cancelled while it waits keeps its last start and progress',
    FLOWS,
    async ({ client }) => {
      const parent = defineJob({
        name: 'Parent',
        keep: '1h',
        backoff: () => '20ms',
        async run(_, job) {
          if (job.attempt === 1) throw new Error('once');
          await job.progress(0.5);
          await job.child('only', 'Child', 1, { queue: 'kids' });
        },
      });
      const handle = client.job(await client.enqueue(parent));
      await client.work({ jobs: [parent] });
      await expect.poll(async () => (await handle.get()).state).toBe('blocked');
      await handle.cancel();
      const { state, progress, startedAt, attemptLog } = await handle.get();
      expect({ state, progress }).toEqual({ state: 'cancelled', progress: 0.5 });
      expect(attemptLog).toHaveLength(1);
      expect(+startedAt).toBeGreaterThan(+attemptLog[0].startedAt);
    },
  );

  conforms(
    'cancel keeps the descendants that ask to be kept, and delete removes dead ones',
    FLOWS,
    async ({ client }) => {
      const { jobs, failing } = tree(1, 2, { keep: '1h' });
      await client.job(await suspend(client, jobs)).cancel();
      expect(await listed(client, 'cancelled')).toHaveLength(2);
      failing.add(1);
      await runFlow(client, jobs);
      expect(await listed(client, 'dead')).toHaveLength(3);
      await client.deleteJobs({ state: 'dead', name: 'Root' });
      expect(await listed(client, 'dead')).toEqual([]);
    },
  );

  conforms('cancel aborts a descendant that is running', FLOWS, async ({ client, url }) => {
    const kid = gatedJob();
    const parent = defineJob({ name: 'Parent', run: (_, job) => job.child('kid', kid.job, 'a') });
    const id = await client.enqueue(parent);
    await client.work({ jobs: [parent, kid.job] });
    await expect.poll(() => kid.running.size).toBe(1);
    await client.job(id).cancel();
    await expect
      .poll(() => kid.running.get('a').signal.reason?.code, { timeout: 5000 })
      .toBe('JOB_CANCELLED');
    await expect.poll(() => remainsIn(url)).toEqual([]);
  });

  conforms(
    'a parent that is cancelled while it runs creates no more children',
    FLOWS,
    async ({ client, url }) => {
      const { job: double } = doublingJob();
      let refusal;
      const parent = lingeringParent(double, (job) =>
        job.child('late', double, 2).catch((error) => (refusal = error.code)),
      );
      const id = await client.enqueue(parent.job);
      await client.work({ jobs: [parent.job] });
      await expect.poll(async () => (await client.queue('kids').stats()).waiting).toBe(1);
      await client.job(id).cancel();
      expect((await client.queue('kids').stats()).waiting).toBe(0);
      parent.gate.resolve();
      await expect.poll(() => refusal).toBe('JOB_CANCELLED');
      await expect.poll(() => remainsIn(url)).toEqual([]);
    },
  );

  conforms('a run that has lost its lease stores no step and no child', FLOWS, async ({ client }) => {
    const { job: double } = doublingJob();
    const codes = [];
    const parent = lingeringParent(double, (job) =>
      Promise.all(
        [job.step('late', () => 1), job.child('later', double, 2)].map((call) =>
          call.catch(({ code }) => codes.push(code)),
        ),
      ),
    );
    const id = await client.enqueue(parent.job);
    const worker = await client.work({ jobs: [parent.job], concurrency: 1 });
    await expect.poll(async () => (await client.queue('kids').stats()).waiting).toBe(1);
    await takeJobFrom(client, worker, (job) => ({ to: 'dead', atMs: Date.now(), job }));
    parent.gate.resolve();
    await expect.poll(() => codes).toEqual(['LEASE_LOST', 'LEASE_LOST']);
    expect((await client.job(id).get()).steps.map(({ name }) => name)).toEqual(['early']);
  });

  conforms(
    'nor does it repeat a stored step, after another run has finished the job',
    FLOWS,
    async ({ client, open }) => {
      const { job: double } = doublingJob();
      const [charge, thaw, codes] = [vi.fn(() => 1), deferred(), []];
      let runs = 0;
      const parent = parentJob(async (_, job) => {
        if (++runs === 2) await thaw.promise;
        await job.step('charge', charge).catch(({ code }) => codes.push(code));
        await job.child('kid', double, 1);
      });
      const id = await suspend(client, [parent]);
      await drain(client, { jobs: [double] });
      const frozen = await (await open()).work({ jobs: [parent], concurrency: 1 });
      await expect.poll(() => runs).toBe(2);
      await takeJobFrom(client, frozen, handedBack);
      frozen.quiet();
      await drain(client, { jobs: [parent] });
      expect(await stateOf(client, id)).toBe('completed');

      // Its heartbeat has not told it yet.
      thaw.resolve();
      await expect.poll(() => codes).toEqual(['LEASE_LOST']);
      expect(charge).toHaveBeenCalledOnce();
    },
  );

  conforms("a dead parent's children go on, until it is trimmed", FLOWS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url, { deadSet: { maxJobs: 1 } });
    const { job: double } = doublingJob();
    const parent = parentJob((input, job) =>
      Promise.all([
        job.child('kid', double, input),
        job.step('boom', () => Promise.reject(new PermanentError('boom'))),
      ]),
    );
    expect((await runFlow(client, [parent], 1)).state).toBe('dead');
    expect(await listed(client, 'waiting')).toMatchObject([{ input: 1 }]);
    passMinutes(1);
    await runFlow(client, [parent], 2);
    passMinutes(1);
    await (await client.work({ jobs: [parent] })).catchUp();
    expect(await listed(client, 'waiting')).toMatchObject([{ input: 2 }]);
  });

  conforms('the journal of a trimmed parent is erased', FLOWS, async ({ url }) => {
    const { client, passMinutes } = await openClientWithClock(url, { deadSet: { maxJobs: 1 } });
    const parent = parentJob(async (_, job) => {
      await job.step('first', () => 1);
      throw new PermanentError('boom');
    });
    await runFlow(client, [parent]);
    passMinutes(1);
    const { id } = await runFlow(client, [parent]);
    const worker = await client.work({ jobs: [parent] });
    await worker.catchUp();
    passMinutes(5.1);
    const { journals } = await client.core.ready();
    await expect.poll(() => worker.catchUp().then(() => journals.ids(''))).toEqual([id]);
  });

  conforms(
    'a replaced parent is cancelled with its children, and the new input starts afresh',
    FLOWS,
    async ({ client }) => {
      const { job: double, ran } = doublingJob();
      const parent = parentJob((input, job) => job.child('kid', double, input));
      const options = { unique: 'k', onDuplicate: 'replace' };
      const old = await suspend(client, [parent, double], 1, options);
      expect((await runFlow(client, [parent, double], 5, options)).result).toBe(10);
      expect([await stateOf(client, old), ran]).toEqual(['cancelled', [5]]);
    },
  );

  conforms('setPriority moves the descendants that inherited it, and no others', FLOWS, async ({ open }) => {
    const client = await open(DYNAMIC);
    const { jobs } = tree(3, 300);
    const id = await suspend(client, jobs, undefined, { priority: 1 });
    const [own] = await listed(client, 'blocked', { parentId: id });
    await client.job(own.id).setPriority(2);
    expect(await client.job(id).setPriority(9)).toBe(true);
    expect((await prioritiesIn(client, 'blocked')).sort()).toEqual([2, 9, 9, 9]);
    expect(await prioritiesIn(client, 'waiting')).toEqual([...Array(600).fill(9), ...Array(300).fill(2)]);
    await drain(client, { jobs, concurrency: 100 });
    expect(await client.job(id).get()).toBeUndefined();
  });

  conforms(
    'setPriority reaches through a descendant that is running, and moves it afterwards',
    FLOWS,
    async ({ open, url }) => {
      const client = await open(DYNAMIC);
      const { job: double } = doublingJob();
      const middle = lingeringParent(double, (job, early) =>
        Promise.all([early, job.child('late', double, 2)]),
      );
      const root = defineJob({ name: 'Root', run: (_, job) => job.child('middle', middle.job) });
      const id = await client.enqueue(root);
      await client.work({ jobs: [root, middle.job] });
      await expect
        .poll(() => prioritiesIn(client, 'waiting').then(async (all) => [all, await stateOf(client, id)]))
        .toEqual([[0], 'blocked']);
      await expect.poll(async () => (await client.queue('kids').stats()).waiting).toBe(1);
      await client.job(id).setPriority(5);
      expect(await prioritiesIn(client, 'waiting')).toEqual([5]);
      middle.gate.resolve();
      await expect.poll(() => prioritiesIn(client, 'waiting'), { timeout: 10_000 }).toEqual([5, 5]);
      await expect.poll(() => prioritiesIn(client, 'blocked'), { timeout: 10_000 }).toEqual([5, 5]);
      await client.job(id).delete();
      await expect.poll(() => remainsIn(url), { timeout: 10_000 }).toEqual([]);
    },
  );
});
