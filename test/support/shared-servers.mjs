// A Postgres takes a second or two to make, so the tests that don't harm it share one, each in a schema of its own.
import { PgBouncer, PostgresProcess, QUICK } from '../chaos/postgres.mjs';

export default async function startSharedServers({ provide }) {
  const server = await PostgresProcess.start({ ...QUICK, max_connections: 400 });
  const pooler = await PgBouncer.start(server.port);
  provide('postgres', { direct: server.url, pooled: pooler.url });
  return async () => {
    await pooler.remove();
    await server.remove();
  };
}
