import { FairturnError } from '../support/errors.ts';
import type { JobSpec } from './definition.ts';
import type { Cell, Effect } from './effect.ts';
import { checkedOptions, dueAtMsOf } from './enqueue-options.ts';
import { DEFAULT_RETRIES } from './failure.ts';
import { newJobId } from './id.ts';
import { DEEPEST_JOB, exactJson, exceedsBytes, tooLarge } from './json.ts';
import { type Need, needOf } from './needs.ts';
import { DEFAULT_QUEUE, type StoredJob, timeField, timeText, uniqueness } from './payload.ts';
import { editPayload, fieldText } from './payload-editor.ts';
import { reservationOf } from './reservation.ts';
import { barrierOf } from './sequence.ts';
import { withTraceContext } from './tracing.ts';
import type { Transaction } from './transaction.ts';

export interface NewJob extends StoredJob {
  /** Set for a job that is to wait in the schedule. */
  readonly dueAtMs: number | undefined;
  /** What its queue must offer for its options to mean anything. A store refuses the job otherwise. */
  readonly needs: Need | undefined;
  /** A store doesn't take the job while this cell exists. */
  readonly unless: Cell | undefined;
  /** They happen only if it is stored. */
  readonly effects: readonly Effect[] | undefined;
  /** As a duplicate, it is to take the holder's place. That is done above the seam. */
  readonly replaces: boolean;
  readonly transaction: Transaction | undefined;
}

export interface NewJobRequest {
  readonly spec: JobSpec;
  readonly input: unknown;
  readonly options: unknown;
  /** Names the call in error messages. */
  readonly where: string;
}

function argsText({ input, where }: NewJobRequest, spread: boolean, bytes: number): string {
  if (input === undefined) return '[]';
  const label = `${where}: input`;
  if (!spread) return `[${exactJson(input, label, { bytes, depth: DEEPEST_JOB - 2 })}]`;
  if (Array.isArray(input)) return exactJson(input, label, { bytes, depth: DEEPEST_JOB - 1 });
  throw new FairturnError('INVALID_INPUT', `${label} must be an array of arguments, because spread is set.`);
}

/** A store moves a job from its barrier to its queue as it is, so one in a sequence says beforehand when it is due. */
function timesOf(
  dueAtMs: number,
  nowMs: number,
  barrier: string | undefined,
): Pick<NewJob, 'enqueuedAtMs' | 'dueAtMs'> {
  if (dueAtMs === nowMs) return { enqueuedAtMs: nowMs, dueAtMs: undefined };
  return { enqueuedAtMs: barrier === undefined ? undefined : dueAtMs, dueAtMs };
}

/** Checks a request and writes its payload. The input's schema is the caller's concern, as it may be asynchronous. */
export function newJob(request: NewJobRequest, nowMs: number, maxBytes: number): NewJob {
  const { spec, where } = request;
  const given = checkedOptions(request.options, where);
  const { tenant, tenantWeight, unique, uniqueUntil, uniqueFor, sequence, expiresIn } = given;
  const id = newJobId();
  const queue = given.queue ?? spec.queue ?? DEFAULT_QUEUE;
  const priority = (given.priority ?? spec.priority ?? 0) + 0;
  const cost = given.cost ?? spec.cost ?? 1;
  const spread = given.spread ?? spec.spread ?? false;
  const dueAtMs = dueAtMsOf(given, nowMs);
  const barrier = sequence === undefined ? undefined : barrierOf(queue, tenant, sequence);
  const times = timesOf(dueAtMs, nowMs, barrier);
  const now = timeText(nowMs);
  // Stored, `true` leaves the number to the worker's definition, which an option must beat.
  const retry = given.retry === true ? DEFAULT_RETRIES : (given.retry ?? spec.retry ?? true);
  const meta = withTraceContext(given.meta);

  // `retry` is always written: a Ruby worker drops a job of an unknown class that has none.
  let payload =
    `{"jid":"${id}","class":${JSON.stringify(spec.name)},"queue":${JSON.stringify(queue)},` +
    `"args":${argsText(request, spread, maxBytes)},"retry":${retry},"created_at":${now}`;
  if (times.enqueuedAtMs !== undefined)
    payload += `,"enqueued_at":${dueAtMs === nowMs ? now : timeText(dueAtMs)}`;
  if (priority !== 0) payload += `,"priority":${priority}`;
  if (tenant !== undefined) payload += `,"tenant":${JSON.stringify(tenant)}`;
  if (tenantWeight !== undefined) payload += `,"tenant_weight":${tenantWeight}`;
  if (cost !== 1) payload += `,"cost":${cost}`;
  if (spread) payload += ',"fairturn_spread":true';
  if (unique !== undefined) payload += `,"fairturn_unique":${JSON.stringify(unique)}`;
  if (uniqueUntil === 'started') payload += ',"fairturn_unique_until":"started"';
  if (sequence !== undefined) payload += `,"fairturn_sequence":${JSON.stringify(sequence)}`;
  if (expiresIn !== undefined) payload += `,"fairturn_expires_at":${timeText(dueAtMs + expiresIn)}`;
  if (spec.keepMs !== undefined) payload += `,"fairturn_keep_ms":${spec.keepMs}`;
  if (meta)
    payload += `,"fairturn_meta":${exactJson({ ...meta }, `${where}: meta`, { bytes: maxBytes, depth: 1 })}`;
  payload += '}';
  if (exceedsBytes(payload, maxBytes)) throw tooLarge(`${where}: the job`, maxBytes);

  const key = unique === undefined ? undefined : uniqueness(unique, spec.name, tenant, uniqueUntil);
  const replaces = given.onDuplicate === 'replace';
  const reservation = key && !replaces ? reservationOf(key.key) : undefined;
  return {
    id,
    name: spec.name,
    queue,
    priority,
    tenant,
    tenantWeight: tenantWeight ?? 1,
    cost,
    enqueuedAtMs: times.enqueuedAtMs,
    unique: key,
    barrier,
    payload,
    dueAtMs: times.dueAtMs,
    needs: needOf(priority, tenantWeight),
    unless: reservation,
    effects:
      reservation && uniqueFor
        ? [{ kind: 'put', cell: reservation, value: id, forMs: uniqueFor }]
        : undefined,
    replaces,
    transaction: given.transaction,
  };
}

/** The same job under another's id. That stays the first field, which Redis's lookups rely on. */
export function withId(job: NewJob, id: string): NewJob {
  const rest = job.payload.slice(job.payload.indexOf(','));
  return { ...job, id, payload: `{"jid":${JSON.stringify(id)}${rest}` };
}

/** The job as it would have been, had the clock been `byMs` further on when it was made. `at` is its option of that name. */
export function retimed(job: NewJob, byMs: number, at: Date | undefined): NewJob {
  const timeOf = (field: string): number | undefined => timeField(Number(fieldText(job.payload, field)));
  const nowMs = (timeOf('created_at') as number) + byMs;
  const wasDueAtMs = job.dueAtMs ?? nowMs - byMs;
  const dueAtMs = dueAtMsOf({ at, delay: wasDueAtMs + byMs - nowMs }, nowMs);
  const times = timesOf(dueAtMs, nowMs, job.barrier);
  const expiresAtMs = timeOf('fairturn_expires_at');
  const payload = editPayload(job.payload, {
    created_at: timeText(nowMs),
    enqueued_at: times.enqueuedAtMs === undefined ? undefined : timeText(times.enqueuedAtMs),
    fairturn_expires_at: expiresAtMs ? timeText(expiresAtMs + dueAtMs - wasDueAtMs) : undefined,
  });
  return { ...job, payload, ...times };
}
