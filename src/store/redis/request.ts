// Turns jobs and destinations into what the Lua scripts read.
import type { Destination } from '../../job/destination.ts';
import { idFromContent } from '../../job/id.ts';
import type { StoredJob } from '../../job/payload.ts';

/** A job's key in `fairturn:jobs`. An id that isn't plain text is replaced by a digest, here and in payload.lua. */
export function recordKey(id: string): string {
  return /^[\w.:-]{1,64}$/.test(id) ? id : idFromContent(id);
}

/** The prefix and the JSON come first, and Lua counts from 1. */
const FIRST_PAYLOAD_INDEX = 3;

export class Payloads {
  readonly values: (string | Buffer)[] = [];

  /** Gives the index in ARGV. */
  add(payload: string | Buffer): number {
    return this.values.push(payload) + FIRST_PAYLOAD_INDEX - 1;
  }
}

/** Defaults are left `undefined`, which JSON drops, since Lua pays for every field that it decodes. */
export function encodeJob(job: StoredJob, payloads: Payloads): Record<string, unknown> {
  return {
    id: recordKey(job.id),
    queue: job.queue,
    priority: job.priority || undefined,
    tenant: job.tenant === undefined ? undefined : `:${job.tenant}`,
    weight: job.tenantWeight === 1 ? undefined : job.tenantWeight,
    since: job.enqueuedAtMs,
    unique: job.unique?.key,
    untilStarted: job.unique?.until === 'started' || undefined,
    payload: payloads.add(job.payload),
  };
}

export function encodeDestination(destination: Destination, payloads: Payloads): Record<string, unknown> {
  const release = destination.release && {
    key: destination.release.key,
    id: recordKey(destination.release.id),
  };
  if (destination.to !== 'gone')
    return { ...destination, release, job: destination.job && encodeJob(destination.job, payloads) };
  if (!destination.kept) return { to: 'gone', release };

  const { state, job, untilMs, result } = destination.kept;
  const kept = {
    state,
    id: recordKey(job.id),
    // A length of time, because the server's clock may differ from ours.
    forMs: Math.max(1, Math.min(Math.ceil(untilMs - Date.now()), Number.MAX_SAFE_INTEGER / 2)),
    payload: payloads.add(job.payload),
    result: result === undefined ? undefined : payloads.add(result),
  };
  return { to: 'gone', release, kept };
}

/** A score in seconds, as Sidekiq writes it. Redis spells infinity `inf`. */
export function msOfScore(score: Buffer | string): number {
  return Math.round(Number(score.toString().replace('inf', 'Infinity')) * 1000);
}

/** Redis gives a sorted set's members and scores in one flat list. */
export function pairs(flat: readonly Buffer[]): [member: Buffer, score: string][] {
  return Array.from({ length: flat.length / 2 }, (_, index) => [
    flat[index * 2] as Buffer,
    String(flat[index * 2 + 1]),
  ]);
}
