// Compiled by types.test.ts against the built declarations, and never run.
import { type ChildItem, type ChildOptions, connect, defineJob, type StepInfo } from 'fairturn';
import { createTestClient } from 'fairturn/testing';
import { typeOf } from './type-of.js';
import { ping, remote, report, resize } from './usage.js';

const widths: ChildItem<{ width: number }>[] = [{ input: { width: 1 }, priority: 2 }];
const urgent: ChildOptions = { queue: 'urgent', retry: 0 };

const flow = defineJob({
  name: 'Flow',
  async run(_, job) {
    typeOf(await job.step('plain', () => ({ pages: 3 }))).is<{ pages: number }>(true);
    typeOf(await job.step('async', async () => ['a'])).is<string[]>(true);
    // @ts-expect-error a step takes a function, not the promise of one that was called
    await job.step('called', Promise.resolve(1));

    typeOf(await job.child('one', resize, { width: 1 }, urgent)).is<number>(true);
    typeOf(await job.child('schema', report, { id: 1, day: '2030-01-01' })).is<{ rows: number }>(true);
    typeOf(await job.child('no handler', remote, [1, 'note'])).is<boolean>(true);
    typeOf(await job.child('by name', 'ByName', { anything: true })).is<unknown>(true);
    await job.child('no input', ping);
    // @ts-expect-error a width is a number
    await job.child('wrong', resize, { width: 'wide' });
    // @ts-expect-error a child takes the schema's input, not its output
    await job.child('parsed', report, { id: 1, day: new Date() });
    // @ts-expect-error the input is required
    await job.child('missing', resize);
    // @ts-expect-error a child can't be a duplicate
    await job.child('unique', resize, { width: 1 }, { unique: 'k' });
    // @ts-expect-error nor stand in a sequence
    await job.child('sequence', resize, { width: 1 }, { sequence: 's' });

    typeOf(await job.children('many', resize, widths, urgent)).is<number[]>(true);
    typeOf(await job.children('unsettled', resize, widths, { settled: false })).is<number[]>(true);
    typeOf(await job.children('settled', resize, widths, { settled: true })).is<
      PromiseSettledResult<number>[]
    >(true);
    await job.children('no inputs', ping, [{}, { delay: '1s' }]);
    // @ts-expect-error each item's input is checked
    await job.children('wrong', resize, [{ input: { width: 'wide' } }]);
    // @ts-expect-error and is so with settled
    await job.children('wrong', resize, [{ input: { width: 'wide' } }], { settled: true });
    // @ts-expect-error an item wraps its input
    await job.children('bare', resize, [{ width: 1 }]);
    // @ts-expect-error no item can be a duplicate
    await job.children('unique', resize, [{ input: { width: 1 }, unique: 'k' }]);
    // @ts-expect-error nor can all
    await job.children('unique', resize, widths, { unique: 'k' });

    await job.sleep('for', '10m');
    await job.sleep('until', new Date());
    // @ts-expect-error a duration has a unit
    await job.sleep('bare', 600);
    typeOf(job.suspended).is<boolean>(true);
    return job.child('last', resize, { width: 1 });
  },
});

const client = await connect();
typeOf(await client.job('id', flow).result()).is<number>(true);
typeOf((await client.job('id').get())?.steps).is<StepInfo[] | undefined>(true);
typeOf((await client.jobs({ state: 'dead', parentId: 'id' })).jobs[0]?.parentId).is<string | undefined>(true);

const kit = await createTestClient();
await kit.assertEnqueued(resize, { parentId: 'id', input: { width: 1 } });
typeOf((await kit.runNext())?.suspended).is<true | undefined>(true);
