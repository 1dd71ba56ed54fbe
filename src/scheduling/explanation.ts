import { count, describe } from '../support/describe.ts';
import { formatDuration } from '../support/duration.ts';
import { estimateWaitMs } from './pace.ts';

/** In the order in which they are tried. The list may grow. */
export type WaitReason =
  | 'paused'
  | 'no-worker'
  | 'concurrency-limit'
  | 'rate-limit'
  | 'jobs-ahead'
  | 'slots-busy'
  | 'other-queues'
  | 'next';

/** A worker that takes jobs from the queue in question. */
export interface Server {
  readonly concurrency: number;
  readonly queues: readonly {
    readonly name: string;
    readonly reservedSlots?: number;
    readonly maxSlots?: number;
  }[];
  readonly running: readonly {
    readonly id: string;
    readonly name: string;
    readonly queue: string;
    readonly ranMs: number;
  }[];
}

export interface WaitFacts {
  readonly queue: string;
  readonly tenant: string | undefined;
  readonly waitedMs: number | undefined;
  readonly ahead: number;
  readonly aheadIsMinimum: boolean;
  readonly paused: boolean;
  readonly running: number;
  readonly concurrency: number | undefined;
  /** The tenant's cap, if it is what holds the job back. */
  readonly cappedAt: number | undefined;
  /** The rate limit, while it has no room. */
  readonly spentRate: { readonly max: number; readonly perMs: number; readonly freeInMs: number } | undefined;
  readonly servers: readonly Server[];
  /** The servers' other queues that have jobs ready. */
  readonly rivals: readonly string[];
  readonly pace: number | undefined;
}

export interface Wait {
  reason: WaitReason;
  etaMs?: number;
  message: string;
}

const MOST_NAMED = 3;

function hasSlotFor(queue: string, { concurrency, queues, running }: Server): boolean {
  const heldBy = (name: string): number => running.filter((job) => job.queue === name).length;
  const keptForOthers = queues
    .filter(({ name }) => name !== queue)
    .reduce((sum, { name, reservedSlots = 0 }) => sum + Math.max(0, reservedSlots - heldBy(name)), 0);
  const most = queues.find(({ name }) => name === queue)?.maxSlots ?? Infinity;
  return running.length + keptForOthers < concurrency && heldBy(queue) < most;
}

function some(items: readonly string[]): string {
  const more = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : '';
  return items.slice(0, MOST_NAMED).join(', ') + more;
}

function causeOf(facts: WaitFacts): [WaitReason, string] {
  const { servers, concurrency, cappedAt, spentRate, ahead } = facts;
  const queue = `queue ${describe(facts.queue)}`;
  if (facts.paused) return ['paused', `The ${queue} is paused.`];
  if (servers.length === 0) return ['no-worker', `No live worker takes jobs from the ${queue}.`];
  if (facts.running >= (concurrency ?? Infinity)) {
    return [
      'concurrency-limit',
      `The ${queue} is at its limit of ${count(concurrency ?? 0, 'running job')}.`,
    ];
  }
  if (cappedAt !== undefined) {
    const tenant = `The tenant ${describe(facts.tenant)}`;
    return [
      'concurrency-limit',
      `${tenant} may run ${count(cappedAt, 'job')} at a time, and others of its jobs come first.`,
    ];
  }
  if (spentRate) {
    const limit = `${count(spentRate.max, 'start')} in ${formatDuration(spentRate.perMs)}`;
    return [
      'rate-limit',
      `The ${queue} has used its ${limit}, and has room again in ${formatDuration(spentRate.freeInMs)}.`,
    ];
  }
  if (ahead > 0) return ['jobs-ahead', `It is waiting its turn in the ${queue}.`];
  if (!servers.some((server) => hasSlotFor(facts.queue, server))) {
    const holders = servers
      .flatMap((server) => server.running)
      .toSorted((a, b) => b.ranMs - a.ranMs)
      .map((job) => `${job.name} ${job.id} for ${formatDuration(job.ranMs)}`);
    return [
      'slots-busy',
      `It is first in the ${queue}, but every slot that it could use is busy: ${some(holders)}.`,
    ];
  }
  if (facts.rivals.length > 0) {
    return [
      'other-queues',
      `It is first in the ${queue}, but its workers also have work in ${some(facts.rivals.map(describe))}.`,
    ];
  }
  return ['next', `It is first in the ${queue} and a slot is free, so it starts when a worker next asks.`];
}

function etaOf(
  reason: WaitReason,
  { ahead, aheadIsMinimum, cappedAt, spentRate, pace }: WaitFacts,
): number | undefined {
  if (reason === 'paused' || reason === 'no-worker' || aheadIsMinimum || cappedAt !== undefined)
    return undefined;
  if (reason === 'next') return 0;
  if (spentRate) {
    // Starts come in a burst each window or are spread over it, and either way take a window for each `max`.
    const atLimit = spentRate.freeInMs + Math.floor(ahead / spentRate.max) * spentRate.perMs;
    return Math.round(atLimit);
  }
  return pace === undefined ? undefined : estimateWaitMs(ahead, pace);
}

export function explainWait(facts: WaitFacts): Wait {
  const [reason, cause] = causeOf(facts);
  const etaMs = etaOf(reason, facts);
  const { ahead, aheadIsMinimum, waitedMs } = facts;
  const sentences = [
    cause,
    ahead > 0 &&
      `${aheadIsMinimum ? 'At least ' : ''}${count(ahead, 'job')} ${ahead === 1 ? 'is' : 'are'} ahead of it.`,
    waitedMs !== undefined && `It has waited ${formatDuration(waitedMs)}.`,
    etaMs !== undefined && reason !== 'next' && `It should start in about ${formatDuration(etaMs)}.`,
  ];
  return { reason, ...(etaMs !== undefined && { etaMs }), message: sentences.filter(Boolean).join(' ') };
}
