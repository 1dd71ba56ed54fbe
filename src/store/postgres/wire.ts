// How names and jobs are written in a request. A field that is absent has its usual value.
import { createHash } from 'node:crypto';
import type { Cell } from '../../job/effect.ts';
import { droppedAtMsOf, type StoredJob, spendOf } from '../../job/payload.ts';

const UNSTORABLE = /\\u(?:0000|d[89a-f])/;
const ESCAPES = /\\(?:\\|u(0000|d[89a-f]..))/g;

/**
 * jsonb refuses a NUL and half of a surrogate pair. What is stored has neither, being JSON or bytes itself. So one can be
 * only in an id or a cursor that someone has made up, which then matches nothing.
 */
export function requestText(request: object): string {
  const text = JSON.stringify(request);
  return UNSTORABLE.test(text) ? text.replace(ESCAPES, (found, code) => (code ? '\\ufffd' : found)) : text;
}

function bytea(bytes: Buffer): string {
  return `\\x${bytes.toString('hex')}`;
}

export function encodeTenant(tenant: string): string;
export function encodeTenant(tenant: string | undefined): string | undefined;
export function encodeTenant(tenant: string | undefined): string | undefined {
  return JSON.stringify(tenant);
}

export function encodeUniqueKey(key: string): string {
  return bytea(createHash('sha256').update(key).digest());
}

const LONGEST_KEY_BYTES = 2400;

/** The twin of `key_of` in sql/base.sql. */
export function encodeBarrier(barrier: string): string {
  const name = Buffer.from(barrier);
  if (name.length <= LONGEST_KEY_BYTES) return bytea(name);
  return bytea(
    Buffer.concat([name.subarray(0, LONGEST_KEY_BYTES), createHash('sha256').update(name).digest()]),
  );
}

export function encodeCell({ group, key }: Cell): object {
  return { group: bytea(Buffer.from(group)), key: bytea(Buffer.from(key)) };
}

const unless = (value: number, usual: number): number | undefined => (value === usual ? undefined : value);

/** By the columns of `jobs`. */
export function encodeJob(job: StoredJob, atMs?: number): Record<string, unknown> {
  const { id, queue, unique, barrier, payload } = job;
  return {
    id,
    queue,
    at_ms: atMs,
    priority: unless(job.priority, 0),
    tenant: encodeTenant(job.tenant),
    weight: unless(job.tenantWeight, 1),
    cost: unless(job.cost, 1),
    spend: unless(spendOf(payload), 1),
    enqueued_ms: job.enqueuedAtMs,
    dropped_ms: unless(droppedAtMsOf(payload), Infinity),
    unique_key: unique && encodeUniqueKey(unique.key),
    frees_key_at_start: unique?.until === 'started' || undefined,
    barrier: barrier && encodeBarrier(barrier),
    payload,
  };
}

/** JSON has no `Infinity`, so one comes and goes as a string. */
export type Time = number | 'Infinity';

export type Nullable<Fields> = { readonly [Name in keyof Fields]-?: Exclude<Fields[Name], undefined> | null };

/** The same object with no nulls at its top. */
export function withoutNulls<Fields extends object>(fields: Nullable<Fields>): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null)) as Fields;
}
