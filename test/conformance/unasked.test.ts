// Nothing is destroyed or ignored unasked.
import { EventEmitter } from 'node:events';
import { expect, vi } from 'vitest';
import { recordingLogger } from '../support/clients.ts';
import { numbered, waitingInputs } from '../support/jobs.ts';
import { expectRefusal } from '../support/refusals.ts';
import { forEachStore } from '../support/stores.ts';

forEachStore((conforms) => {
  conforms(
    'takes a setting that is undefined as one that is not named',
    ['dynamic queues', 'limits'],
    async ({ client }) => {
      const settings = { dynamic: true, concurrency: 2, rate: { max: 1, per: '1s' }, agingPerMinute: 1 };
      await client.queue('default').configure(settings);
      await client
        .queue('default')
        .configure(Object.fromEntries(Object.keys(settings).map((key) => [key, undefined])));
      expect(await client.queue('default').settings()).toEqual(settings);
    },
  );

  conforms(
    'refuses options on a method that takes none, and does nothing',
    ['lookup by id', 'pause'],
    async ({ client }) => {
      const queue = client.queue('default');
      await client.enqueueMany('Job', [
        { input: 'a', tenant: 'a' },
        { input: 'b', tenant: 'b' },
      ]);
      const job = client.job(await client.enqueue('Job', 'later', { delay: '1h' }));
      const methods = [
        [queue, 'clear', 'resume', 'stats', 'settings', 'create'],
        [job, 'retry', 'cancel', 'delete', 'get', 'explain'],
        [client, 'queues', 'workers'],
        [client.schedule('any'), 'get', 'delete'],
      ];
      for (const [handle, ...names] of methods)
        for (const name of names)
          await expectRefusal(
            () => handle[name]({ tenant: 'a' }),
            `${name}: takes no options, but got "tenant"`,
          );
      await expectRefusal(() => queue.pause({ tenant: 'a' }), 'pause: unknown option "tenant"');
      await expectRefusal(() => queue.pause('10m'), '{ for: "10m" }');
      await expectRefusal(() => job.retry({ delay: '2d' }), '"delay"');
      await expectRefusal(() => job.retry('2d'), 'takes no argument');
      await expectRefusal(() => queue.clear('a'), 'takes no argument');
      await expectRefusal(() => client.queue('default', { tenant: 'a' }), '"tenant"');
      expect(await queue.stats()).toMatchObject({ waiting: 2, paused: false });
      expect(await job.get()).toMatchObject({ state: 'scheduled' });
    },
  );

  conforms('closes with a warning when close is given options', [], async ({ open }) => {
    const logger = recordingLogger();
    const client = await open({ logger });
    await client.close({ force: true });
    await expect(client.enqueue('Job')).rejects.toMatchObject({ code: 'CLIENT_CLOSED' });
    expect(JSON.stringify(logger.lines)).toContain('close takes no options');
  });

  conforms('still lets such a method be a listener', ['pause'], async ({ client }) => {
    const queue = client.queue('default');
    const pause = vi.fn(queue.pause.bind(queue));
    new EventEmitter().on('signal', pause).emit('signal', 'SIGUSR2');
    await pause.mock.results[0].value;
    expect(await queue.stats()).toMatchObject({ paused: true });
  });

  conforms(
    "gives enqueueMany's options to every item, whose own win",
    ['lookup by id', 'long delays'],
    async ({ client }) => {
      const at = new Date(Date.now() + 86_400_000);
      const items = [
        { input: 0 },
        { input: 1, at, tenant: 'own' },
        { input: 2, delay: 0, tenant: undefined },
      ];
      const ids = await client.enqueueMany('Job', items, { delay: '1h', tenant: 'shared' });
      const [first, second, third] = await Promise.all(ids.map((id) => client.job(id).get()));
      expect(first).toMatchObject({ state: 'scheduled', tenant: 'shared' });
      expect(first.dueAt - Date.now()).toBeCloseTo(3_600_000, -5);
      expect(second).toMatchObject({ dueAt: at, tenant: 'own' });
      expect(third).toMatchObject({ state: 'waiting', tenant: 'shared' });
    },
  );

  conforms("checks enqueueMany's options, with or without items", ['listings'], async ({ client }) => {
    await expectRefusal(() => client.enqueueMany('Job', [], { dely: '1h' }), 'Did you mean "delay"?');
    await expectRefusal(() => client.enqueueMany('Job', numbered('a', 1), 'mail'), 'an object of options');
    await expectRefusal(
      () => client.enqueueMany('Job', [new Map([['input', 1]])]),
      'must be an object such as',
    );
    expect(await waitingInputs(client)).toEqual([]);
  });
});
