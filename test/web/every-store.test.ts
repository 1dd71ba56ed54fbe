import { expect, test } from 'vitest';
import { openClient } from '../support/clients.ts';
import { postgres, redis, sqlite } from '../support/stores.ts';
import { fillEveryPage } from './everything.ts';
import { visitor } from './fixture.ts';

/** Each page's status, its sections, and how many rows its tables have. */
async function outlinesOn(store) {
  const client = await openClient(await store.create());
  const outlines = {};
  for (const [name, query] of Object.entries(await fillEveryPage(client))) {
    const { status, html } = await visitor(client).get(query);
    const sections = [...html.matchAll(/<h2[^>]*>([^<]*)/g)].map(([, title]) => title.trim());
    // Its rows depend on whether a heartbeat has come yet.
    outlines[name] = { status, sections, rows: name !== 'history' && html.split('<tr').length };
  }
  return outlines;
}

test('every page has the same parts on SQLite, Redis and Postgres', async () => {
  const usual = await outlinesOn(sqlite);
  expect(usual.queue).toMatchObject({ status: 200, sections: expect.arrayContaining(['Limits']) });
  for (const store of [redis, postgres]) expect(await outlinesOn(store), store.name).toEqual(usual);
});
