// What a store still has of flows, read behind the product's back.
import { openDirectly } from './sqlite.mjs';

const TABLES = ['steps', 'step_values', 'children', "cells WHERE grp = 'errands'"];
const KEYS = /fairturn:(journal|suspended|\w+:errands)/;

/** There is no `server` if `url` is SQLite's. */
export async function flowsLeftIn(url, server) {
  if (server?.sql) {
    const tables = [...TABLES.slice(0, -1), "cells WHERE grp = sha256('errands')", 'inbox'];
    const found = tables.map((table) => `SELECT $$${table}$$ AS name FROM fairturn.${table}`);
    return (await server.sql(found.join(' UNION '))).map(({ name }) => name);
  }
  if (server) {
    const masters = (await server.masters?.()) ?? [server];
    const keys = await Promise.all(masters.map((node) => node.call('keys', '*')));
    return keys.flat().filter((key) => KEYS.test(key));
  }
  const db = openDirectly(url);
  try {
    db.exec('PRAGMA busy_timeout = 5000');
    return TABLES.filter((table) => db.prepare(`SELECT 1 FROM ${table} LIMIT 1`).all().length > 0);
  } finally {
    db.close();
  }
}
