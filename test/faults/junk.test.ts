import { describe } from 'vitest';
import { openDirectly } from '../chaos/sqlite.mjs';
import { recordingJob } from '../support/jobs.ts';
import { deadJobs, itemsOf, range, test, until } from './rig.ts';

const JUNK = [
  'not json',
  '',
  '{"class":"Record","args":[',
  '[1,2]',
  '42',
  'null',
  '{"foo":1}',
  '{"class":"Record","args":"text"}',
  '{"class":7,"args":[],"priority":{},"jid":[],"tenant":[]}',
  '['.repeat(100_000),
].map((text) => Buffer.from(text));
JUNK.push(Buffer.from([0xff, 0xfe, 0, 1]), Buffer.from('{"class":"Record","args":["caf\xe9"]}', 'latin1'));

const good = (input) =>
  JSON.stringify({ class: 'Record', args: [input], queue: 'default', jid: `good${input}` });
const hex = (buffers) => buffers.map((bytes) => Buffer.from(bytes).toString('hex')).toSorted();

describe.concurrent('on Redis, junk goes to the dead set with its bytes, and the jobs around it run', () => {
  test.for([
    ['a plain queue', 'queue:default', false],
    ["a dynamic queue's inbox", 'queue:default', true],
    ['schedule', 'schedule', false],
    ['retry', 'retry', true],
  ])('in %s', async ([, key, dynamic], { rig, expect }) => {
    const server = await rig.redis();
    const entries = JUNK.flatMap((junk, index) => [junk, good(index)]);
    if (key.startsWith('queue')) await server.call('lpush', key, ...entries);
    else await server.call('zadd', key, ...entries.flatMap((entry, index) => [index || '-inf', entry]));
    const client = await rig.client(server.url, { queues: { default: { dynamic } } });
    const { job, ran } = recordingJob();
    const worker = await rig.worker(client, { jobs: [job], concurrency: 3, untilEmpty: true });
    await worker.stopped;

    expect(ran).toEqual(range(JUNK.length));
    expect(hex(await server.call('zrangeBuffer', 'dead', 0, -1))).toEqual(hex(JUNK));
    expect(await deadJobs(client)).toHaveLength(JUNK.length);
    expect(worker.heard.error).toEqual([]);
  });
});

describe.concurrent('on Redis, a key of the wrong type', () => {
  const KEYS = ['queue:default', 'dynamic_queue:default', 'schedule', 'retry', 'dead', 'queues', 'processes'];
  const spoil = (server) => server.call('mset', ...KEYS.flatMap((key) => [key, `junk in ${key}`]));

  test('is set aside, and stops no job from being stored, promoted or run', async ({ rig, expect }) => {
    const server = await rig.redis();
    await spoil(server);
    await server.call('hset', 'dynamic_queues', 'field', 'value');
    const client = await rig.client(server.url, { queues: { default: { dynamic: true } } });
    const { job, ran } = recordingJob();
    await client.enqueueMany(job, [{ input: 'now' }, { input: 'soon', delay: '100ms' }]);
    const worker = await rig.worker(client, { jobs: [job] });
    await until(() => ran.length === 2);

    const dead = await server.call('zrange', 'dead', 0, -1);
    expect(dead).toEqual(expect.arrayContaining(KEYS.map((key) => `junk in ${key}`)));
    const [aside] = await server.call('keys', 'fairturn:junk:*');
    expect(await server.call('hgetall', aside)).toEqual({ field: 'value' });
    expect(dead.filter((note) => note.includes(aside))).toHaveLength(1);
    expect(worker.heard.error).toEqual([]);
  });

  test('fails no lookup or listing', async ({ rig, expect }) => {
    const server = await rig.redis();
    const client = await rig.client(server.url);
    const lookups = [
      () => client.job('missing').get(),
      () => client.job('missing').cancel(),
      () => client.queues(),
      () => client.workers(),
      () => client.queue('default').peek(),
      () => client.queue('default').stats(),
      () => client.queue('default').clear(),
      ...['waiting', 'scheduled', 'retrying', 'dead'].map((state) => () => client.jobs({ state })),
    ];
    const failures = [];
    for (const lookup of lookups) {
      await spoil(server);
      await lookup().catch(({ message }) => failures.push(`${lookup}: ${message}`));
    }
    expect(failures).toEqual([]);
  });
});

test.concurrent.for(['waiting', 'scheduled'])(
  'on SQLite, a %s row that was overwritten goes to the dead set with its bytes',
  async (state, { rig, expect }) => {
    const url = await rig.store('SQLite');
    const client = await rig.client(url, { queues: { default: { dynamic: true } } });
    const { job, ran } = recordingJob();
    const delay = state === 'scheduled' ? '100ms' : 0;
    const ids = await client.enqueueMany(
      job,
      itemsOf(range(JUNK.length * 2)).map((item) => ({ ...item, delay })),
    );
    const db = openDirectly(url);
    JUNK.forEach((junk, index) =>
      db
        .prepare('UPDATE jobs SET payload = CAST(? AS BLOB) WHERE id = ?')
        .run(junk.length > 0 ? junk : '', ids[index * 2]),
    );

    await rig.worker(client, { jobs: [job], concurrency: 3 });
    await until(async () => ran.length === JUNK.length && (await deadJobs(client)).length === JUNK.length);
    expect(ran).toEqual(range(JUNK.length).map((index) => index * 2 + 1));
    const stored = db.prepare("SELECT lower(hex(payload)) AS bytes FROM jobs WHERE state = 'dead'").all();
    db.close();
    expect(stored.map(({ bytes }) => bytes).toSorted()).toEqual(hex(JUNK));
  },
);
