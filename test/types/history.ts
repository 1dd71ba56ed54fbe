// Compiled by types.test.ts against the built declarations, and never run.
import { connect, defineJob, type HistoryBucket, type LogLine } from 'fairturn';
import { typeOf } from './type-of.js';

const client = await connect();
const count = defineJob({
  name: 'Count',
  keepLogs: true,
  run: (input: { to: number }, job) => (job.stopSignal.aborted ? 0 : input.to),
});
await client.work({ jobs: [count], keep: '2d', keepLogs: false });
// @ts-expect-error a duration has a unit
await client.work({ jobs: [count], keep: 60 });

for await (const job of client.job('id', count).watch({ signal: AbortSignal.timeout(1000) })) {
  typeOf(job.result).is<number | undefined>(true);
  typeOf(job.attemptLog?.[0]?.error?.cause?.code).is<string | number | undefined>(true);
}
typeOf(await client.job('id').logs()).is<LogLine[]>(true);
typeOf(await client.history({ name: count.name, since: new Date() })).is<HistoryBucket[]>(true);
// @ts-expect-error a time is a Date
await client.jobs({ state: 'dead', since: '1h' });
