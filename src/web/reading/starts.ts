// When the jobs on a queue's page should start.
import { runMsIn, withLines } from '../../client/explain.ts';
import { spendOf } from '../../job/payload.ts';
import { explainWait, type QueueFacts, type Wait } from '../../scheduling/explanation.ts';
import type { Outlook } from '../../scheduling/outlook.ts';
import type { Records } from '../../store/inspection.ts';
import type { Entry } from '../../store/commit.ts';
import type { View } from '../view.ts';
import type { QueueReport } from './health.ts';

/** Small, since it is read for each row. */
const SAMPLE = 8;

interface Shown {
  readonly entries: readonly Entry[];
  readonly offset: number;
  /** The front of the queue. */
  readonly next: readonly Entry[];
}

export async function startsOf(
  { store, nowMs }: View,
  records: Records,
  queue: QueueReport,
  { entries, offset, next }: Shown,
): Promise<Wait[]> {
  const facts: QueueFacts = {
    nowMs,
    queue,
    servers: (queue.servers ?? []).map((server) => ({
      ...server,
      running: server.running.map((job) => ({ ...job, ranMs: 0 })),
    })),
    activity: queue.activity ?? [],
    runMsOf: runMsIn((await store.roster?.reports()) ?? [], queue.name),
  };
  const costs = queue.settings.budget ? next.map(({ payload }) => spendOf(payload)) : [];
  const waits: Wait[] = [];
  let seen: Outlook | undefined;
  for (const [index, entry] of entries.entries()) {
    // Where no tenant can be held back, all rows have the same.
    if (!seen || seen.lines) seen = await records.outlook(entry, SAMPLE);
    const ahead = offset + index;
    const outlook = withLines(seen, { ahead, aheadIsMinimum: false }, costs.slice(0, ahead));
    waits.push(
      explainWait({ ...facts, outlook, cost: spendOf(entry.payload), waitedMs: undefined, rivals: [] }),
    );
  }
  return waits;
}
