import { defineJob } from 'fairturn';
import { expect } from 'vitest';
import * as z from 'zod';
import { drain, recordingLogger } from '../support/clients.ts';
import { eventsOf, gatedJob, numbered, recordingJob } from '../support/jobs.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  conforms('runs a job, and tells the handler and the listeners about it', [], async ({ client }) => {
    const job = defineJob({
      name: 'Report',
      queue: 'reports',
      run: (input, { id, name, queue, priority, tenant, attempt, signal }) => {
        return { input, id, name, queue, priority, tenant, attempt, aborted: signal.aborted };
      },
    });
    const events = eventsOf(await client.work({ jobs: [job] }));
    const id = await client.enqueue(job, { n: 1 }, { tenant: 'acme' });

    const facts = {
      id,
      name: 'Report',
      queue: 'reports',
      priority: 0,
      tenant: 'acme',
      attempt: 1,
      input: { n: 1 },
    };
    await expect.poll(() => events.completed).toHaveLength(1);
    expect(events.completed[0]).toMatchObject({ job: facts, result: { ...facts, aborted: false } });
  });

  conforms('gives a handler any JSON input unchanged', [], async ({ client }) => {
    const inputs = [
      undefined,
      null,
      false,
      0,
      '',
      [],
      [[1, 2], {}],
      1e21,
      0.1 + 0.2,
      '"\\\n\u0000\u2028\uffff é 🎉 \ud83d',
      { jid: 'x', priority: 9, tenant: 't', args: [1] },
      JSON.parse('{"__proto__":{"a":1}}'),
    ];
    const job = defineJob({ name: 'Echo', run: (input) => input });
    const ids = await client.enqueueMany(
      job,
      inputs.map((input) => ({ input })),
    );
    const { completed } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => completed).toHaveLength(inputs.length);
    expect(ids.map((id) => completed.find((event) => event.job.id === id).result)).toStrictEqual(inputs);
  });

  conforms("stores the input as given, and runs with the schema's output", [], async ({ client }) => {
    const input = z.object({
      day: z.string().transform(async (text) => new Date(text)),
      page: z.number().default(1),
    });
    const job = defineJob({ name: 'Parse', input }).handle((parsed) => parsed);
    await client.enqueue(job, { day: '2020-02-29', page: undefined });
    const { completed } = eventsOf(await client.work({ jobs: [job] }));
    await expect.poll(() => completed).toHaveLength(1);
    expect(completed[0].job.input).toStrictEqual({ day: '2020-02-29' });
    expect(completed[0].result).toEqual({ day: new Date('2020-02-29'), page: 1 });
  });

  conforms('passes several arguments to a job with spread, and to no other', [], async ({ client }) => {
    const spread = recordingJob({ name: 'Spread', spread: true });
    const single = recordingJob({ name: 'Single' });
    await client.enqueue(spread.job, [1, 'two']);
    await client.enqueue('Single', [1, 'two'], { spread: true });
    const { failed } = eventsOf(await client.work({ jobs: [spread.job, single.job] }));
    await expect.poll(() => [spread.ran, failed.length]).toEqual([[[1, 'two']], 1]);
    expect(failed[0].error.message).toContain('spread: true');
    expect(single.ran).toEqual([]);
  });

  conforms(
    'runs a plain queue first in, first out, whatever the tenants',
    ['exact order'],
    async ({ client }) => {
      const { job, ran } = recordingJob();
      const items = [...numbered('a', 30, { tenant: 'a' }), ...numbered('b', 30, { tenant: 'b' })];
      await Promise.all(items.map(({ input, tenant }) => client.enqueue(job, input, { tenant })));
      await drain(client, { jobs: [job], concurrency: 7 });
      expect(ran).toEqual(items.map(({ input }) => input));
    },
  );

  conforms('runs each job once over several workers', [], async ({ client, open }) => {
    const { job, ran } = recordingJob();
    const items = numbered('job', 150);
    for (const concurrency of [1, 5, 20]) await (await open()).work({ jobs: [job], concurrency });
    await client.enqueueMany(job, items);
    await expect.poll(() => ran.toSorted()).toEqual(items.map(({ input }) => input).sort());
  });

  conforms('has ten slots by default, and refills each as it frees', [], async ({ client }) => {
    const { job, started, running, finish } = gatedJob();
    await client.enqueueMany(job, numbered('job', 12));
    const worker = await client.work({ jobs: [job] });
    await expect.poll(() => started).toHaveLength(10);
    finish(started[3]);
    await expect.poll(() => started).toHaveLength(11);
    expect([running.size, worker.status().busy]).toEqual([10, 10]);
  });

  conforms("lets an enqueue option beat the definition's", [], async ({ client }) => {
    const job = defineJob({ name: 'Routed', queue: 'reports', run: (_, { queue }) => queue });
    await client.enqueue(job, undefined, { queue: 'mail' });
    const { completed } = eventsOf(await client.work({ jobs: [job], queues: ['reports', 'mail'] }));
    await expect.poll(() => completed).toMatchObject([{ result: 'mail' }]);
  });

  conforms(
    'passes the tenant, and nothing else, to a job that a handler enqueues',
    [],
    async ({ client }) => {
      const child = defineJob({
        name: 'Child',
        run: (_, { tenant, queue, meta }) => ({ tenant, queue, meta }),
      });
      const parent = defineJob({ name: 'Parent', queue: 'reports', run: (_, job) => job.enqueue(child) });
      await client.enqueue(parent, undefined, { tenant: 'acme', meta: { user: '7' } });
      const { completed } = eventsOf(await client.work({ jobs: [parent, child] }));
      await expect.poll(() => completed).toHaveLength(2);
      const { result } = completed.find(({ job }) => job.name === 'Child');
      expect(result).toEqual({ tenant: 'acme', queue: 'default', meta: {} });
    },
  );

  conforms("marks a handler's log lines with its job", [], async ({ open }) => {
    const logger = recordingLogger();
    const client = await open({ logger });
    const job = defineJob({ name: 'Chatty', run: (_, { log }) => log.info({ rows: 3 }, 'read') });
    const id = await client.enqueue(job);
    await client.work({ jobs: [job] });
    await expect
      .poll(() => logger.lines)
      .toContainEqual({ level: 'info', message: 'read', rows: 3, id, job: 'Chatty', queue: 'default' });
  });

  conforms(
    'logs an error that nobody hears, and goes on past a listener that throws',
    [],
    async ({ open }) => {
      const logger = recordingLogger();
      const client = await open({ logger });
      const { job } = recordingJob();
      const heard = [];
      const worker = await client.work({ jobs: [job] });
      worker.on('completed', () => Promise.reject(new Error('bad listener')));
      worker.on('completed', (event) => heard.push(event.job.input));
      await client.enqueueMany(job, numbered('job', 2));
      await expect.poll(() => heard.toSorted()).toEqual(['job0', 'job1']);
      expect(logger.lines).toContainEqual(
        expect.objectContaining({ level: 'error', message: expect.stringContaining('bad listener') }),
      );
    },
  );
});
