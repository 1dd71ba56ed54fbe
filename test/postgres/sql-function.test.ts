import { expect, test } from 'vitest';
import { drain, openClient } from '../support/clients.ts';
import { recordingJob, waitingInputs } from '../support/jobs.ts';
import { openConnection, postgresUrl, schemaIn } from '../support/postgres.ts';
import { AWKWARD_TEXTS } from '../support/texts.ts';

async function setUp() {
  const url = postgresUrl();
  const client = await openClient(url, { queues: { ranked: { dynamic: true } } });
  await client.queues();
  const db = await openConnection(url);
  const schema = schemaIn(url);
  const enqueue = async (args, ...values) =>
    (await db.query(`SELECT ${schema}.enqueue(${args}) AS id`, values)).rows[0].id;
  return { client, db, schema, enqueue };
}

test('it makes the job that a client would', async () => {
  const { client, enqueue } = await setUp();
  const at = new Date('2099-01-01T00:00:00.123Z');
  const options = { queue: 'ranked', priority: 0.1 + 0.2, tenant: 'acme' };
  const named = "queue => 'ranked', priority => 0.1::float8 + 0.2, tenant => 'acme'";
  const shown = async (id) => {
    const { id: _, createdAt, enqueuedAt, ...rest } = await client.job(id).get();
    return { ...rest, isNew: Math.abs(createdAt - Date.now()) < 60_000, isQueued: enqueuedAt !== undefined };
  };
  for (const [args, input, given] of [
    ["'Any'", undefined, {}],
    ["'Any', 'null'", null, { at: new Date(0) }],
    ["'Any', '[1]', queue => NULL, priority => NULL, run_at => now() - interval '1 day'", [1], {}],
    [`'Any', '{"a": "é"}', ${named}`, { a: 'é' }, options],
    [`'Any', '1', ${named}, run_at => '${at.toISOString()}'`, 1, { ...options, at }],
  ]) {
    const id = await enqueue(args);
    expect(id).toMatch(/^[0-9a-f]{24}$/);
    expect(await shown(id)).toEqual(await shown(await client.enqueue('Any', input, given)));
  }
});

test("its tenants are the same as a client's, whatever their names", async () => {
  const { client, enqueue } = await setUp();
  for (const tenant of [...AWKWARD_TEXTS, '\x01\x7f\b\u2028'].filter(
    (text) => !text.includes('\0') && text.length <= 256,
  )) {
    await enqueue("'Any', queue => 'ranked', tenant => $1", tenant);
    await client.enqueue('Any', 1, { queue: 'ranked', tenant });
    expect(await client.queue('ranked').tenant(tenant).stats()).toMatchObject({ waiting: 2 });
  }
});

test('a trigger enqueues for each row, in order, and only if they are committed', async () => {
  const { client, db, schema } = await setUp();
  await db.query(`
    CREATE TABLE ${schema}.orders (id int);
    CREATE FUNCTION ${schema}.on_order() RETURNS trigger LANGUAGE plpgsql SET search_path = '' AS $$
      BEGIN PERFORM ${schema}.enqueue('Record', to_jsonb(NEW.id)); RETURN NULL; END $$;
    CREATE TRIGGER receipt AFTER INSERT ON ${schema}.orders FOR EACH ROW EXECUTE FUNCTION ${schema}.on_order()`);
  await db.query(`BEGIN; INSERT INTO ${schema}.orders VALUES (-1); ROLLBACK`);
  await db.query(`INSERT INTO ${schema}.orders SELECT generate_series(0, 1999)`);
  const { job, ran } = recordingJob();
  await drain(client, { jobs: [job], concurrency: 100 });
  expect(ran).toEqual(Array.from({ length: 2000 }, (_, n) => n));
});

test('it refuses bad input, with the fix as its hint', async () => {
  const { client, enqueue } = await setUp();
  const nested = (depth) => `'Any', '${'['.repeat(depth)}1${']'.repeat(depth)}'`;
  for (const [args, message, hint] of [
    ['NULL', /name of the job/, /1 to 256/],
    ["''", /name of the job/, /1 to 256/],
    ["E'a\\nb'", /name of the job/, /no control/],
    ["'Any', queue => repeat('q', 257)", /of the queue/, /1 to 256/],
    ["'Any', tenant => repeat('t', 257)", /tenant is too long/, /up to 256/],
    ["'Any', queue => 'ranked', priority => 'NaN'", /finite/, /Leave out/],
    ["'Any', run_at => 'infinity'", /finite/, /Leave out/],
    [
      "'Any', priority => 5",
      /priority 5 needs a dynamic queue.*QUEUE_NOT_DYNAMIC/,
      /queue "default" mark-dynamic/,
    ],
    [nested(99), /nests/, /Flatten/],
    ["'Any', to_jsonb(repeat('x', 16 * 1024 * 1024))", /16 MiB/, /reference/],
  ])
    await expect(enqueue(args), args).rejects.toMatchObject({
      code: '22023',
      message: expect.stringMatching(message),
      hint: expect.stringMatching(hint),
    });
  await enqueue(nested(98));
  expect(await waitingInputs(client)).toHaveLength(1);
});
