// fairturn beside sqs-consumer, on fauxqs in this process: what each costs in calls, and how well it fills its slots.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { startSqsServer } from '../../test/support/sqs-server.mjs';
import { printTable } from '../lib/report.mjs';
import { JOB, SYSTEMS } from './systems.mjs';

const SLOTS = 25;
const DRAINED_JOBS = 2000;
const MIX_SECONDS = 6;
const IDLE_SECONDS = 60;
const ROUND_TRIP_MS = 20;

/** Runs `measure(server, start)` on an emulator of its own, where each named queue holds jobs of these lengths. */
async function withQueues(system, contents, measure) {
  const server = await startSqsServer();
  const queues = [];
  for (const [name, lengthsMs] of Object.entries(contents)) {
    const { QueueUrl } = await server.direct('CreateQueue', { QueueName: name });
    const MessageAttributes = { shoryuken_class: { DataType: 'String', StringValue: JOB } };
    for (const ms of lengthsMs)
      await server.direct('SendMessage', {
        QueueUrl,
        MessageBody: JSON.stringify({ ms }),
        MessageAttributes,
      });
    queues.push({ name, url: QueueUrl });
  }
  let stop;
  try {
    return await measure(server, async (handle) => {
      stop = await system({ server, queues, slots: SLOTS, handle });
    });
  } finally {
    await stop?.();
    await server.close();
  }
}

/** Every call from the worker's start to the last delete. */
function callsPerJob(system) {
  return withQueues(system, { jobs: Array(DRAINED_JOBS).fill(0) }, async (server, start) => {
    let deleted = 0;
    const drained = new Promise((resolve) => {
      const count = async ({ Entries = [1] }, next) => {
        deleted += Entries.length;
        if (deleted >= DRAINED_JOBS) resolve(server.calls.length / DRAINED_JOBS);
        return next();
      };
      for (const action of ['DeleteMessage', 'DeleteMessageBatch']) server.intercept(action, count);
    });
    await start(async () => {});
    return drained;
  });
}

/** The share of slot time spent inside handlers, from the first job's start, while the queue still has a backlog. */
function busyShare(system, roundTripMs) {
  const mix = Array.from({ length: 2000 }, (_, index) => (index % 10 === 9 ? 1000 : 10));
  return withQueues(system, { jobs: mix }, async (server, start) => {
    if (roundTripMs > 0) {
      for (const action of ['ReceiveMessage', 'DeleteMessage', 'DeleteMessageBatch'])
        server.intercept(action, (_, next) => sleep(roundTripMs).then(() => next()));
    }
    const runs = [];
    await start(async ({ ms }) => {
      const run = { from: performance.now(), to: Infinity };
      runs.push(run);
      await sleep(ms);
      run.to = performance.now();
    });
    await sleep(MIX_SECONDS * 1000);
    const now = performance.now();
    const busyMs = runs.reduce((sum, { from, to }) => sum + Math.min(to, now) - from, 0);
    return busyMs / (SLOTS * (now - runs[0].from));
  });
}

/** The first minute, which is the dearest. */
function idleReceives(system) {
  return withQueues(system, { a: [], b: [], c: [] }, async (server, start) => {
    await start(async () => {});
    await sleep(IDLE_SECONDS * 1000);
    return server.callsTo('ReceiveMessage').length;
  });
}

export default async function run() {
  // The emulator checks no signature, and nothing here should look for real credentials.
  Object.assign(process.env, {
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_EC2_METADATA_DISABLED: 'true',
  });
  delete process.env.AWS_PROFILE;

  const idle = await Promise.all(Object.values(SYSTEMS).map(idleReceives));
  const rows = [];
  for (const [name, system] of Object.entries(SYSTEMS)) {
    rows.push({
      name,
      idleReceives: idle[rows.length],
      callsPerJob: await callsPerJob(system),
      busy: await busyShare(system, 0),
      busyOverNetwork: await busyShare(system, ROUND_TRIP_MS),
    });
  }
  const percent = (share) => `${Math.round(share * 100)}%`;
  printTable(
    `SQS, with ${SLOTS} slots`,
    [
      'System',
      'Calls per job',
      'Idle receives a minute',
      'Slots busy',
      `Slots busy, ${ROUND_TRIP_MS} ms away`,
    ],
    rows.map((row) => [
      row.name,
      row.callsPerJob.toFixed(2),
      row.idleReceives,
      percent(row.busy),
      percent(row.busyOverNetwork),
    ]),
  );
  return rows;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await run();
