// What a store still has of keys, sequences, schedules and flows, read behind the product's back.
import { Redis } from 'ioredis';
import { GONE } from '../../dist/job/destination.js';
import { openDirectly } from '../chaos/sqlite.mjs';
import { inStore } from './postgres.ts';

const TABLES = [
  'cells',
  'barriers',
  'uniques',
  'steps',
  'step_values',
  'children',
  'jobs',
  'totals WHERE count != 0',
];
const KEYS =
  /fairturn:(cells?:|keys:|due:|barriers|firsts|lasts|blocked|journal|suspended|unique|places|jobs)/;

async function keysOf(url) {
  const [, nodes, prefix] = /^redis\+cluster:\/\/([^?]+)\?prefix=([\w-]+)/.exec(url) ?? [];
  const keys = [];
  for (const address of nodes?.split(',') ?? [url]) {
    const redis = new Redis(address.replace(/\/\/.*@/, '//'));
    keys.push(...(await redis.keys(prefix ? `*${prefix}*` : '*')));
    redis.disconnect();
  }
  return keys.filter((key) => KEYS.test(key));
}

export async function remainsIn(url) {
  if (url.startsWith('postgres:')) {
    const found = TABLES.map((table) => `SELECT '${table}' AS name FROM ${table.replace('count', 'total')}`);
    return (await inStore(url, found.join(' UNION '))).map(({ name }) => name);
  }
  if (!url.startsWith('sqlite:')) return keysOf(url);
  const db = openDirectly(url);
  try {
    return TABLES.filter((table) => db.prepare(`SELECT 1 FROM ${table}`).all().length > 0);
  } finally {
    db.close();
  }
}

/** Takes a job away with no ending. With the `url` of a plain Redis its note stays behind, as when another program takes it. */
export async function vanish(client, id, url = '') {
  const redis = url.startsWith('redis://127') ? new Redis(url) : undefined;
  const note = await redis?.hget('fairturn:places', id);
  const { records } = await client.core.ready();
  await records.commit([{ move: { entry: await records.find(id), destination: GONE } }]);
  await redis?.hset('fairturn:places', id, note);
  redis?.disconnect();
}
