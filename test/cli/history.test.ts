import { defineJob } from 'fairturn';
import { expect, test } from 'vitest';
import { expectCliError, runCli } from '../support/cli.ts';
import { drain } from '../support/clients.ts';
import { postgres, redis, sqlite } from '../support/stores.ts';
import { addDeadJobs, asJson, cellsOf, cliOnStore, factsOf } from './fixture.ts';

const flaky = defineJob({
  name: 'Flaky',
  backoff: () => 0,
  run(_, { attempt, log }) {
    log.warn({ attempt }, 'trying\u001b[2J');
    const cause = Object.assign(new Error('hang\nup'), { code: 'ECONNRESET' });
    if (attempt < 3) throw new Error('Bank is down', { cause });
  },
});

test.for([sqlite, redis, postgres])(
  'a new process shows the three attempts and the logs of a job on $name',
  async (store) => {
    const { client, run, json } = await cliOnStore(store);
    const id = await client.enqueue(flaky, null, { meta: { user: '7' } });
    await drain(client, { jobs: [flaky], keep: '1h', keepLogs: true });

    const shown = await run('job', id);
    expect(factsOf(shown)).toMatchObject({
      State: 'completed',
      Meta: '{"user":"7"}',
      Ended: expect.stringMatching(/Z \(/),
    });
    const [, attempts, logs] = shown.stdout.split('\n\n').map(cellsOf);
    const row = (outcome) => [
      expect.stringMatching(/^20.*Z$/),
      expect.stringMatching(/^[\d.]+ m?s$/),
      outcome,
    ];
    const failure = row('Error: Bank is down, caused by hang\\nup (ECONNRESET)');
    expect(attempts).toEqual([['STARTED', 'RAN', 'OUTCOME'], failure, failure, row('completed')]);
    expect(logs.slice(1).map((cells) => cells.slice(1))).toEqual(
      [1, 2, 3].map((attempt) => ['warn', `trying\\u001b[2J {"attempt":${attempt}}`]),
    );
    const handle = client.job(id);
    expect(await json('job', id)).toEqual(asJson({ ...(await handle.get()), logs: await handle.logs() }));
  },
);

test('lists and counts the jobs that ended in a period', async () => {
  const { client, run, json } = await cliOnStore();
  const [timedOut] = await addDeadJobs(client, { name: 'Mail', error: new Error('Timed out') });
  await addDeadJobs(client, { name: 'Report', count: 2 });

  const { stdout } = await run('jobs', '--state', 'dead', '--since', '1H', '--search', 'TIMED');
  expect(cellsOf(stdout)).toEqual([
    expect.arrayContaining(['DIED', 'RAN']),
    expect.arrayContaining([timedOut]),
  ]);
  expect(await json('jobs', '--state', 'dead', '--until', '2020-01-31T09:00Z')).toEqual({ jobs: [] });
  expect(await json('history', '--name', 'Report', '--since', '7d')).toEqual(
    asJson(await client.history({ name: 'Report', since: new Date(0) })),
  );
  const [titles, bucket] = cellsOf((await run('history', '--name', 'Mail')).stdout);
  expect([titles.slice(1, 4), bucket.slice(1, 4)]).toEqual([
    ['COMPLETED', 'FAILED', 'DEAD'],
    ['0', '1', '1'],
  ]);
});

test.each([
  [['history', '--since', '2030'], /--since.*how long ago, such as 30m/],
  [['jobs', '--state', 'dead', '--search', '', 'delete'], /To delete every dead job, add --all/],
])('%j is refused', async (args, message) => {
  expectCliError(await runCli([...args, '--url', 'sqlite::memory:']), 2, message);
});
