// The walk-through in docs/sidekiq.md, and the gem that it has users build.
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { spawnCli, spawnProgram } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';
import { exampleWith, pathOf, sharedRedis } from './ruby.ts';

test('the walk-through runs Ruby jobs in TypeScript by priority, and shows the way back', async () => {
  const { url, ruby } = await sharedRedis();
  const cwd = scratchFolder();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(pathOf('../..'), join(cwd, 'node_modules/fairturn'));
  writeFileSync(join(cwd, 'jobs.ts'), exampleWith('// jobs.ts'));
  const run = async (text, ...flags) => {
    const [, , ...args] = exampleWith(text).trim().replace('"$REDIS_URL"', url).split(' ');
    const result = await spawnCli([...args, ...flags], { cwd }).exited;
    expect(result, result.stderr).toMatchObject({ status: 0 });
    return result.stdout + result.stderr;
  };

  await ruby(exampleWith('class Thumbnail'));
  await run('mark-dynamic');
  await ruby(exampleWith('priority: 7'));
  const output = await run('fairturn work', '--until-empty');
  expect(output.match(/Scaling \S+ to \d+/g)).toEqual(['Scaling avatar.png to 64', 'Scaling cat.png to 200']);

  await ruby(exampleWith('priority: 7'));
  await run('mark-plain');
  expect(
    await ruby('Sidekiq.redis { |redis| [redis.llen("queue:images"), redis.llen("dynamic_queues")] }'),
  ).toEqual([1, 0]);
});

test('the built gem holds real files, and serves a dynamic queue once it is installed', async () => {
  const { client, spawnSidekiq, expectRanInRuby } = await sharedRedis({ dynamic: ['default'] });
  const home = scratchFolder();
  const file = join(home, 'fairturn.gem');
  const gem = async (...args) => {
    const result = await spawnProgram('gem', args, { cwd: pathOf('../../ruby'), env: { GEM_HOME: home } })
      .exited;
    expect(result, result.stderr).toMatchObject({ status: 0 });
  };
  await gem('build', '--output', file);
  await gem('install', '--local', '--no-document', file);
  const installed = readdirSync(join(home, 'gems'), { recursive: true, withFileTypes: true });
  expect(installed.filter((entry) => entry.isSymbolicLink())).toEqual([]);

  await client.enqueueMany(
    'Record',
    [1, 3, 2].map((input) => ({ input, priority: input })),
  );
  spawnSidekiq({
    setup: exampleWith('Fairturn.install', 'ruby/README.md'),
    env: { GEM_HOME: home, RUBYLIB: '' },
  });
  await expectRanInRuby([3, 2, 1]);
});
