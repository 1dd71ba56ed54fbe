// Each way in which a child can end, and the retry of a parent that died.
import { defineJob, FairturnError, PermanentError } from 'fairturn';
import { expect, vi } from 'vitest';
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
import { remainsIn, vanish } from '../support/remains.ts';
import { forEachStore } from '../support/stores.ts';

const ENDINGS = {
  dies: { code: 'JOB_DEAD', says: 'died. RangeError: no 1', fails: true },
  'is dropped': {
    code: 'JOB_DEAD',
    says: 'was dropped. RangeError: no 1',
    fails: true,
    options: { retry: false },
  },
  'is cancelled': {
    code: 'JOB_CANCELLED',
    says: 'was cancelled',
    end: ({ client, id }) => client.job(id).cancel(),
  },
  expires: {
    code: 'JOB_EXPIRED',
    says: 'expired',
    options: { expiresIn: '1m' },
    end: ({ passMinutes }) => passMinutes(2),
  },
  'is deleted': {
    code: 'JOB_NOT_FOUND',
    says: 'was deleted',
    end: ({ client, id }) => client.job(id).delete(),
  },
  'is deleted in bulk': {
    code: 'JOB_NOT_FOUND',
    says: 'was deleted',
    options: { delay: '1h' },
    end: ({ client }) => client.deleteJobs({ state: 'scheduled' }),
  },
  'is cleared': {
    code: 'JOB_NOT_FOUND',
    says: 'was deleted',
    end: ({ client }) => client.queue('kids').clear(),
  },
  'is cleared with its tenant': {
    code: 'JOB_NOT_FOUND',
    says: 'was deleted',
    options: { tenant: 'a' },
    end: ({ client }) => client.queue('kids').tenant('a').clear(),
  },
  'goes missing': {
    code: 'JOB_NOT_FOUND',
    says: 'went missing',
    end: async ({ client, id, url, passMinutes, parentId, jobs }) => {
      await vanish(client, id, url);
      expect((await client.job(parentId).explain()).message).toContain('is missing');
      const worker = await client.work({ jobs, queues: ['idle'] });
      for (const [minutes, state] of [
        [0, 'blocked'],
        [4.9, 'blocked'],
        [0.2, 'waiting'],
      ]) {
        passMinutes(minutes);
        await worker.catchUp();
        expect(await stateOf(client, parentId)).toBe(state);
      }
      await worker.stop();
    },
  },
};

function numberedFailures() {
  const run = () => Promise.reject(new PermanentError(`failure ${++kids.failures}`));
  const kids = { failures: 0, job: defineJob({ name: 'Numbered', run }) };
  return kids;
}

forEachStore((conforms) => {
  for (const [title, { code, says, fails, options, end }] of Object.entries(ENDINGS)) {
    conforms(`a parent goes on when its child ${title}`, FLOWS, async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url);
      const { job: double, failing } = doublingJob();
      const parent = parentJob((_, job) =>
        job.child('kid', double, 1, options).catch((error) => [error.code, error.cause.code, error.message]),
      );
      if (fails) failing.add(1);
      await client.queue('kids').configure({ dynamic: true });
      const jobs = [parent, double];
      const parentId = await suspend(client, jobs);
      const [{ id }] = await listed(client, options?.delay ? 'scheduled' : 'waiting', { parentId });
      await end?.({ client, id, url, passMinutes, parentId, jobs });
      await drain(client, { jobs });
      const [outer, inner, message] = await client.job(parentId).result();
      expect([outer, inner]).toEqual(['CHILD_FAILED', code]);
      expect(message).toContain(`The child of "kid" did not complete: Double ${id} `);
      expect(message).toContain(says);
    });
  }

  conforms('a parent goes on when its child is cancelled while it runs', FLOWS, async ({ client }) => {
    const kid = gatedJob();
    const parent = parentJob((_, job) => job.child('kid', kid.job, 'a').catch((error) => error.cause.code));
    const id = await client.enqueue(parent);
    await client.work({ jobs: [parent, kid.job], concurrency: 2 });
    await expect.poll(() => kid.running.size).toBe(1);
    await client.job(kid.running.get('a').id).cancel();
    expect(await client.job(id).result()).toBe('JOB_CANCELLED');
  });

  conforms('a parent goes on when the result of its child is not JSON', FLOWS, async ({ client }) => {
    const dated = defineJob({ name: 'Dated', run: () => ({ at: [new Date()] }) });
    const parent = parentJob((_, job) => job.child('kid', dated));
    const dead = await runFlow(client, [parent, dated]);
    expect(dead.error.message).toContain('result.at[0] is an instance of Date');
    expect(await listed(client, 'dead', { parentId: dead.id })).toMatchObject([{ attempt: 1 }]);
  });

  for (const tenant of [undefined, 'a']) {
    conforms(
      `clearing a ${tenant ? 'tenant' : 'queue'} spares the parents that it lets resume`,
      FLOWS,
      async ({ client }) => {
        const { job: double } = doublingJob({ queue: 'default' });
        const parent = parentJob((_, job) =>
          job.children('kids', double, items(upTo(300)), { settled: true }),
        );
        await client.queue('default').configure({ dynamic: true });
        const ids = await client.enqueueMany(parent, items(upTo(4)), { tenant });
        await client.queue('default').configure({ rate: { max: 4, per: '1h' } });
        await client.work({ jobs: [parent], concurrency: 4 });
        await expect.poll(async () => (await listed(client, 'blocked')).length).toBe(4);
        const queue = client.queue('default');
        expect(await (tenant ? queue.tenant(tenant) : queue).clear()).toBe(1200);
        expect((await queue.peek()).map(({ id }) => id).sort()).toEqual(ids);
      },
    );
  }

  conforms('gives every outcome with settled, once all have ended', FLOWS, async ({ client }) => {
    const { job: double, failing } = doublingJob();
    let outcomes;
    const parent = parentJob(
      async (_, job) =>
        void (outcomes = await job.children('kids', double, items([1, 2, 3]), { settled: true })),
    );
    failing.add(2);
    const done = await runFlow(client, [parent, double]);
    expect(outcomes).toEqual([
      { status: 'fulfilled', value: 2 },
      {
        status: 'rejected',
        reason: expect.objectContaining({ code: 'JOB_DEAD', message: expect.stringContaining('no 2') }),
      },
      { status: 'fulfilled', value: 6 },
    ]);
    expect(done.steps).toEqual([{ name: 'kids', state: 'completed', total: 3, completed: 2, failed: 1 }]);
  });

  conforms('a retry of a dead parent repeats no finished step or child', FLOWS, async ({ client, url }) => {
    const { job: double, failing, ran } = doublingJob();
    const calls = [];
    const parent = defineJob({
      name: 'Parent',
      async run(_, job) {
        await job.step('before', () => void calls.push('before'));
        await job.child('first', double, 10);
        calls.push(await job.children('kids', double, items(upTo(6))));
      },
    });
    const jobs = [parent, double];
    for (const input of [1, 2, 3, 4]) failing.add(input);
    const dead = await runFlow(client, jobs);
    expect(dead).toMatchObject({ state: 'dead', attempt: 1 });
    expect(dead.error.message).toMatch(
      /^4 of the 6 children of "kids" did not complete: item 1, Double \w+ died\. RangeError: no 1; item 2/,
    );
    expect(dead.steps[2]).toEqual({ name: 'kids', state: 'failed', total: 6, completed: 2, failed: 4 });

    failing.clear();
    ran.length = 0;
    const idOf = Object.fromEntries(
      (await listed(client, 'dead', { parentId: dead.id })).map(({ id, input }) => [input, id]),
    );
    await client.job(idOf[1]).retry();
    await drain(client, { jobs });
    await client.job(idOf[2]).retry();
    await client.job(idOf[3]).delete();
    await client.job(dead.id).retry();
    await drain(client, { jobs, queues: ['default'] });
    await drain(client, { jobs });
    expect(ran.sort()).toEqual([1, 2, 3, 4]);
    expect(calls).toEqual(['before', [0, 2, 4, 6, 8, 10]]);
    expect(await remainsIn(url)).toEqual([]);
  });

  for (const how of ['delete', 'retry']) {
    conforms(
      `a parent's retry runs a child once when it meets the child's ${how}`,
      FLOWS,
      async ({ client }) => {
        const { job: double, failing, ran } = doublingJob();
        const jobs = [parentJob((_, job) => job.child('kid', double, 1)), double];
        failing.add(1);
        const { id: parentId } = await runFlow(client, jobs);
        const [{ id }] = await listed(client, 'dead', { parentId });
        failing.clear();
        await client.job(parentId).retry();

        const { journals } = await client.core.ready();
        const find = journals.find.bind(journals);
        let hasMet = false;
        vi.spyOn(journals, 'find').mockImplementation(async (ids) => {
          const found = await find(ids);
          if (hasMet || !ids.includes(id)) return found;
          hasMet = true;
          await client.job(id)[how]();
          return found;
        });
        await drain(client, { jobs, concurrency: 1 });
        expect([hasMet, await client.job(parentId).result(), ran]).toEqual([true, 2, [1, 1]]);
      },
    );
  }

  conforms(
    'each retry of a parent runs its failed children once more, at any depth',
    FLOWS,
    async ({ client }) => {
      const { job: double, failing, ran } = doublingJob();
      const middle = defineJob({
        name: 'Middle',
        run: (_, job) => job.children('leaves', double, items(upTo(600))),
      });
      const parent = parentJob(async (_, job) => (await job.child('middle', middle)).length);
      const jobs = [parent, middle, double];
      for (const input of upTo(550)) failing.add(input);
      const id = await client.enqueue(parent);
      for (const runs of [600, 1150]) {
        await drain(client, { jobs, concurrency: 50 });
        expect([await stateOf(client, id), ran.length]).toEqual(['dead', runs]);
        await client.job(id).retry();
      }
      failing.clear();
      await drain(client, { jobs, concurrency: 50 });
      expect([await client.job(id).result(), ran.length]).toEqual([600, 1700]);
    },
  );

  conforms(
    'a failure that was caught stays a failure, even if that child is retried',
    FLOWS,
    async ({ client }) => {
      const { job: double, failing, ran } = doublingJob();
      const parent = parentJob(async (_, job) => {
        const caught = await job.child('caught', double, 1).catch(() => job.step('make up', () => 'made up'));
        return [caught, await job.child('fatal', double, 2)];
      });
      failing.add(1).add(2);
      const { id } = await runFlow(client, [parent, double]);
      failing.clear();
      await client.retryJobs({ state: 'dead' });
      await drain(client, { jobs: [parent, double] });
      expect(await client.job(id).result()).toEqual(['made up', 4]);
      expect(ran.sort()).toEqual([1, 1, 2, 2]);
    },
  );

  conforms(
    'the reason that a handler was given stays, whatever becomes of the child',
    FLOWS,
    async ({ url }) => {
      const { client, passMinutes } = await openClientWithClock(url);
      const reasons = [];
      const jobs = [
        parentJob(async (_, job) => {
          const outcomes = await job.children('kids', 'Numbered', items([0, 1]), { settled: true });
          reasons.push(outcomes.map(({ reason }) => reason.message));
          await job.sleep('later', '1m');
        }),
        numberedFailures().job,
      ];
      const parentId = await client.enqueue(jobs[0]);
      await client.work({ jobs });
      await expect.poll(() => stateOf(client, parentId)).toBe('scheduled');
      const [retried, deleted] = (await listed(client, 'dead', { parentId })).map(({ id }) => client.job(id));
      await deleted.delete();
      await retried.retry();
      await expect.poll(async () => (await retried.get()).error.message).toBe('failure 3');
      passMinutes(1);
      await client.job(parentId).retry();
      await client.job(parentId).result();
      expect(reasons).toEqual([reasons[0], reasons[0]]);
    },
  );

  conforms("a parent that dies again gives its child's latest reason", FLOWS, async ({ client }) => {
    const hasEnded = async ({ id }) => (await client.job(id).get()).steps[0]?.failed === 1;
    const parent = parentJob(async (_, job) => {
      const kid = job.child('kid', 'Numbered');
      // The child fails before its parent is suspended, and so while nothing waits for it.
      await expect.poll(() => kids.failures).toBe(expected);
      await expect.poll(() => hasEnded(job)).toBe(true);
      return kid;
    });
    const kids = numberedFailures();
    let expected = 1;
    const jobs = [parent, kids.job];
    const parentId = await client.enqueue(parent);
    for (; expected <= 3; expected++) {
      if (expected === 3) await client.deleteJobs({ state: 'dead', name: 'Numbered' });
      await client.job(parentId).retry();
      await drain(client, { jobs, concurrency: 2 });
      expect((await client.job(parentId).get()).error.message).toContain(`failure ${expected}`);
    }
  });

  conforms(
    'a retry reruns the children of a failure that was wrapped, and not of one that was replaced',
    FLOWS,
    async ({ client }) => {
      const { job: double, failing, ran } = doublingJob();
      const parent = parentJob((input, job) =>
        job
          .child('kid', double, input)
          .catch((cause) => Promise.reject(new PermanentError('no', input === 1 ? { cause } : {}))),
      );
      failing.add(1).add(2);
      const ids = await client.enqueueMany(parent, items([1, 2]));
      await drain(client, { jobs: [parent, double] });
      failing.clear();
      await client.retryJobs({ state: 'dead', name: 'Parent' });
      await drain(client, { jobs: [parent, double] });
      expect(await Promise.all(ids.map((id) => stateOf(client, id)))).toEqual(['completed', 'dead']);
      expect(ran).toEqual([1, 2, 1]);
    },
  );

  conforms(
    "a run that may no longer write doesn't take another's step for its own",
    FLOWS,
    async ({ client }) => {
      const { journals } = await client.core.ready();
      const given = [];
      const parent = parentJob(async (_, job) => {
        const overtaken = async () => {
          const head = JSON.stringify({ kind: 'step', name: 'draw' });
          await journals.commit([
            {
              effects: [{ kind: 'record', journal: job.id, step: 0, head, key: 'step 0', value: '"theirs"' }],
            },
          ]);
          // Unlike a cancel through the client, this reaches the worker only with its next heartbeat.
          const [entry] = await journals.find([job.id]);
          await journals.commit([{ flag: { entry, as: 'cancelled' } }]);
          return 'mine';
        };
        given.push(await job.step('draw', overtaken));
      });
      expect([(await runFlow(client, [parent])).state, given]).toEqual(['cancelled', []]);
    },
  );

  for (const options of [{ tenant: 'a' }, { priority: 3 }]) {
    conforms(
      `an outage as children inherit ${JSON.stringify(options)} uses no attempt`,
      FLOWS,
      async ({ client }) => {
        const { queues } = await client.core.ready();
        const { job: double } = doublingJob();
        let isFirst = true;
        const run = (_, job) => {
          if (isFirst)
            vi.spyOn(queues, 'states').mockRejectedValueOnce(new FairturnError('STORE_UNAVAILABLE', 'away'));
          isFirst = false;
          return job.child('kid', double, 1);
        };
        for (const name of ['default', 'kids']) await client.queue(name).configure({ dynamic: true });
        const jobs = [parentJob(run, { retry: 0 }), double];
        expect(await runFlow(client, jobs, undefined, options)).toMatchObject({
          state: 'completed',
          result: 2,
        });
      },
    );
  }

  conforms('catches the failure of one wait in a Promise.all', FLOWS, async ({ client }) => {
    const { job: double, failing } = doublingJob();
    const parent = parentJob((_, job) =>
      Promise.all(upTo(3).map((n) => job.child(`kid-${n}`, double, n))).catch(({ code }) => code),
    );
    failing.add(0).add(2);
    expect((await runFlow(client, [parent, double])).result).toBe('CHILD_FAILED');
  });
});
