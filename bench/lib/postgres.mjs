import { PgBouncer, PostgresProcess, sql } from '../../test/chaos/postgres.mjs';

/** Runs `use` with a Postgres of its own on loopback, with the default settings. `fresh` gives an empty database's URL. */
export async function withPostgres(use) {
  const server = await PostgresProcess.start();
  const url = server.url.replace(/postgres$/, 'bench');
  const fresh = async () => {
    await server.sql('DROP DATABASE IF EXISTS bench');
    await server.sql('CREATE DATABASE bench');
    return url;
  };
  const pooled = async (use) => {
    const pooler = await PgBouncer.start(server.port);
    return use(pooler.url).finally(() => pooler.remove());
  };
  try {
    const [{ server_version: version }] = await server.sql('SHOW server_version');
    return await use({ version, fresh, pooled, sql: (text) => sql(url, text) });
  } finally {
    await server.remove();
  }
}
