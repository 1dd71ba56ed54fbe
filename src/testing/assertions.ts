import { inspect } from 'node:util';
import type { Client } from '../client/client.ts';
import { filterShape } from '../client/listing.ts';
import { specOf } from '../job/definition.ts';
import { enqueueOptions, name as jobName } from '../job/enqueue-options.ts';
import type { JobInfo } from '../job/info.ts';
import { count } from '../support/describe.ts';
import { type Duration, formatDuration } from '../support/duration.ts';
import { isRecord } from '../support/objects.ts';
import { checked, options, rule, wholeNumber } from '../support/options.ts';

type DeepPartial<T> = T extends readonly (infer Item)[]
  ? readonly DeepPartial<Item>[]
  : T extends object
    ? { [Key in keyof T]?: DeepPartial<T[Key]> }
    : T;

/** Whatever is left out matches anything. */
export interface JobMatch<Input = unknown> {
  /** An object may leave keys out, at any depth. An array must have every item. */
  input?: DeepPartial<Input> | undefined;
  queue?: string | undefined;
  priority?: number | undefined;
  tenant?: string | undefined;
  /** A job that was given none costs 1. */
  cost?: number | undefined;
  sequence?: string | undefined;
  /** The children of this job. */
  parentId?: string | undefined;
  /** How long from now the job is due. 0 is a job that waits already. */
  delay?: Duration | undefined;
  /** When a scheduled job is due. */
  at?: Date | undefined;
}

const MOST_SHOWN = 20;

const { queue, priority, tenant, cost, sequence, delay, at } = enqueueOptions.shape;
const anything = rule<unknown>('', () => true).optional();
const { parentId } = filterShape;
const matchShape = { input: anything, queue, priority, tenant, cost, sequence, parentId, delay, at };
const jobMatch = options(matchShape);
const countedMatch = options({ ...matchShape, count: wholeNumber(0).optional() });

type Wanted = Omit<JobMatch, 'delay'> & { name?: string; delay?: number; isBlocked?: boolean };

function contains(actual: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const sameLength = Array.isArray(actual) && actual.length === wanted.length;
    return sameLength && wanted.every((item, index) => contains(actual[index], item));
  }
  if (!isRecord(wanted)) return actual === wanted;
  return isRecord(actual) && Object.entries(wanted).every(([key, value]) => contains(actual[key], value));
}

function factsOf(
  { name, input, queue, state, priority, tenant, cost = 1, sequence, parentId, dueAt }: JobInfo,
  nowMs: number,
): Wanted {
  return {
    name,
    input,
    queue,
    priority,
    tenant,
    cost,
    sequence,
    parentId,
    isBlocked: state === 'blocked',
    delay: Math.max(0, (dueAt?.getTime() ?? nowMs) - nowMs),
    at: dueAt,
  };
}

function fits(facts: Wanted, { at, ...wanted }: Wanted): boolean {
  if (at && at.getTime() !== facts.at?.getTime()) return false;
  return Object.entries(wanted).every(
    ([key, value]) => value === undefined || contains(facts[key as keyof Wanted], value),
  );
}

function show(job: Wanted): string {
  const { name, input, queue, priority, tenant, cost, sequence, parentId, isBlocked, delay, at } = job;
  const value = (shown: unknown): string =>
    inspect(shown, {
      depth: 6,
      breakLength: Infinity,
      compact: true,
      maxArrayLength: 20,
      maxStringLength: 200,
    });
  const details = [
    queue !== undefined && `queue ${value(queue)}`,
    priority !== undefined && `priority ${priority}`,
    tenant !== undefined && `tenant ${value(tenant)}`,
    cost !== undefined && `cost ${cost}`,
    sequence !== undefined && `sequence ${value(sequence)}`,
    parentId !== undefined && `child of ${parentId}`,
    isBlocked && 'blocked',
    delay !== undefined && (delay > 0 ? `due in ${formatDuration(delay)}` : !isBlocked && 'due now'),
    at && `at ${at.toISOString()}`,
  ].filter(Boolean);
  return [name, input !== undefined && value(input), details.length > 0 && `(${details.join(', ')})`]
    .filter(Boolean)
    .join(' ');
}

function nameOf(job: unknown, where: string): string {
  return specOf(job)?.name ?? checked(jobName, job, `${where}: the job`);
}

async function pendingJobs(client: Client): Promise<JobInfo[]> {
  const limit = Number.MAX_SAFE_INTEGER;
  const pages = await Promise.all(
    (['waiting', 'scheduled', 'blocked'] as const).map((state) => client.jobs({ state, limit })),
  );
  return pages.flatMap((page) => page.jobs);
}

export async function findEnqueued(client: Client, job: unknown, match: unknown = {}): Promise<JobInfo[]> {
  const name = job === undefined ? undefined : nameOf(job, 'enqueued');
  const wanted = { name, ...checked(jobMatch, match, 'enqueued') };
  const nowMs = client.core.clock.now();
  return (await pendingJobs(client)).filter((pending) => fits(factsOf(pending, nowMs), wanted));
}

export async function assertEnqueued(
  client: Client,
  where: 'assertEnqueued' | 'assertNotEnqueued',
  job: unknown,
  match: unknown = {},
): Promise<void> {
  const { count: expected, ...rest }: Wanted & { count?: number } =
    where === 'assertEnqueued'
      ? checked(countedMatch, match, where)
      : { ...checked(jobMatch, match, where), count: 0 };
  const wanted = { ...rest, name: nameOf(job, where) };
  const nowMs = client.core.clock.now();
  const all = (await pendingJobs(client)).map((pending) => factsOf(pending, nowMs));
  const found = all.filter((facts) => fits(facts, wanted)).length;
  if (expected === undefined ? found > 0 : found === expected) return;

  // The nearest misses go first, so that a long list is cut where it matters least.
  const nearness = (facts: Wanted): number =>
    Number(fits(facts, wanted)) + Number(facts.name === wanted.name);
  const lines = all
    .toSorted((a, b) => nearness(b) - nearness(a))
    .slice(0, MOST_SHOWN)
    .map(
      (facts) =>
        `  ${show(facts.cost === 1 && wanted.cost === undefined ? { ...facts, cost: undefined } : facts)}`,
    );
  if (all.length > MOST_SHOWN) lines.push(`  and ${count(all.length - MOST_SHOWN, 'other')}`);
  const amount = expected === undefined ? 'a job' : expected === 0 ? 'no job' : count(expected, 'job');
  const there = all.length === 0 ? 'Nothing is enqueued.' : `Enqueued:\n${lines.join('\n')}`;
  // Not an AssertionError, which runners would print with an empty comparison of values.
  const failure = new Error(
    `Expected ${amount} like ${show(wanted)}, but found ${found || 'none'}. ${there}`,
  );
  Error.captureStackTrace(failure, assertEnqueued);
  throw failure;
}
