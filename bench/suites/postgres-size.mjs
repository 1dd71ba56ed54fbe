import { setTimeout as sleep } from 'node:timers/promises';
import { checkRanOnce, withAgents } from '../lib/agents.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { printTable, whole } from '../lib/report.mjs';

const [JOBS, A_SECOND, AT_ONCE] = [1_200_000, 2000, 20];
const SHOWN_EVERY = 120_000;

const SIZE = `SELECT sum(pg_total_relation_size(oid))::float8 / 1e6 AS megabytes FROM pg_class
  WHERE relnamespace = 'fairturn'::regnamespace AND relkind = 'r'`;

export default function run() {
  return withPostgres((server) =>
    withAgents(['fairturn', 'fairturn'], async (producer, worker) => {
      const url = await server.fresh();
      for (const agent of [producer, worker]) await agent.ask('open', { url });
      const reached = worker.reached();
      await worker.ask('work', { concurrency: 10, until: JOBS });
      const rows = [];
      const fromMs = performance.now();
      for (let first = 0; first < JOBS; ) {
        await sleep(fromMs + (first / A_SECOND) * 1000 - performance.now());
        await producer.ask('fill', { count: AT_ONCE, first });
        first += AT_ONCE;
        if (first % SHOWN_EVERY > 0) continue;
        const [{ megabytes }] = await server.sql(SIZE);
        rows.push([whole(first), whole((performance.now() - fromMs) / 1000), whole(megabytes)]);
      }
      await reached;
      checkRanOnce((await worker.ask('stop')).seen, JOBS);
      for (const agent of [producer, worker]) await agent.ask('close');
      printTable(`Tables and indexes, at ${whole(A_SECOND)} jobs a second`, ['Jobs', 'Seconds', 'MB'], rows);
    }),
  );
}
