// Above the seam a job is a Sidekiq payload; on SQS it is a message that Shoryuken can read. The body is the
// input, `shoryuken_class` is the name, and the payload's other fields travel as JSON in one more attribute.
import { createHash } from 'node:crypto';
import type { Message, MessageAttributeValue, SendMessageBatchRequestEntry } from '@aws-sdk/client-sqs';
import type { NewJob } from '../../job/new-job.ts';
import { editPayload, fieldText } from '../../job/payload-editor.ts';
import { type Job, readJob, textField, timeText } from '../../job/payload.ts';
import { LIMITS } from './limits.ts';

export type Outgoing = Omit<SendMessageBatchRequestEntry, 'Id'> & { readonly MessageBody: string };

const CLASS = 'shoryuken_class';
const FIELDS = 'fairturn';
/** Shoryuken's group for a FIFO message that is given none. */
const DEFAULT_GROUP = 'ShoryukenMessage';
/** Shoryuken 6, then 7. */
const ACTIVE_JOB_WRAPPERS = [
  'ActiveJob::QueueAdapters::ShoryukenAdapter::JobWrapper',
  'Shoryuken::ActiveJob::JobWrapper',
];
/** The name of a message that has none, on a queue with no default job. No worker knows it, so it is retried. */
const NAMELESS = "(none: set the queue's defaultJob)";

const LEGAL_TEXT = /^[\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]+$/u;
const LEGAL_GROUP = /^[!-~]{1,128}$/;
const LONGEST_ERROR = 1000;

/** SQS refuses U+FFFE and U+FFFF, and some of its emulators refuse emoji. In JSON, an escape means the same. */
function legalJson(json: string): string {
  return json.replace(/[\uD800-\uDFFF\uFFFE\uFFFF]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`);
}

function textAttribute(StringValue: string): MessageAttributeValue {
  return { DataType: 'String', StringValue };
}

function groupOf(tenant: string): string {
  return LEGAL_GROUP.test(tenant) ? tenant : createHash('sha256').update(tenant).digest('hex');
}

export function bytesOf({ MessageBody, MessageAttributes = {} }: Outgoing): number {
  let bytes = Buffer.byteLength(MessageBody);
  for (const [name, { DataType = '', StringValue, BinaryValue }] of Object.entries(MessageAttributes)) {
    bytes += name.length + DataType.length + Buffer.byteLength(StringValue ?? BinaryValue ?? '');
  }
  return bytes;
}

/** How the body stands for the job's `args`. */
type BodyForm = 'text' | 'json' | 'args' | 'none';

function bodyOf({ payload }: NewJob): { body: string; form: BodyForm } {
  const args = fieldText(payload, 'args') as string;
  if (fieldText(payload, 'fairturn_spread')) return { body: legalJson(args), form: 'args' };
  // A body can't be empty.
  if (args === '[]') return { body: '{}', form: 'none' };
  const json = args.slice(1, -1);
  const text: string = json.startsWith('"') ? JSON.parse(json) : '';
  return LEGAL_TEXT.test(text) ? { body: text, form: 'text' } : { body: legalJson(json), form: 'json' };
}

export function toMessage(job: NewJob, fifo: boolean): Outgoing {
  const { body, form } = bodyOf(job);
  const fields = editPayload(job.payload, {
    class: undefined,
    queue: undefined,
    args: undefined,
    body: `"${form}"`,
    ...(job.dueAtMs !== undefined && { enqueued_at: timeText(job.dueAtMs) }),
  });
  const group = job.tenant === undefined ? undefined : groupOf(job.tenant);
  return {
    MessageBody: body,
    MessageAttributes: { [CLASS]: textAttribute(job.name), [FIELDS]: textAttribute(legalJson(fields)) },
    MessageGroupId: fifo ? (group ?? DEFAULT_GROUP) : group,
    // The id, not the content, so that a send which is repeated is merged and equal jobs are not.
    MessageDeduplicationId: fifo ? job.id : undefined,
  };
}

/** `undefined` for what is not JSON. */
function parsed(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

function recordIn(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? { ...value } : {};
}

function ownFields(message: Message): Record<string, unknown> {
  return recordIn(parsed(message.MessageAttributes?.[FIELDS]?.StringValue));
}

/** A body that declares no form is JSON only if it is an object or an array, so the text "007" stays text. */
function argsText(body: string, value: unknown, form: unknown): string {
  if (form === 'none') return '[]';
  if (form === 'args' && Array.isArray(value)) return body.trim();
  const isJson =
    form === 'json' ? value !== undefined : form !== 'text' && typeof value === 'object' && value !== null;
  return `[${isJson ? body.trim() : JSON.stringify(body)}]`;
}

/** Other senders' attributes reach the handler as `job.meta`. */
function metaOf({ MessageAttributes = {} }: Message): Record<string, unknown> | undefined {
  const entries = Object.entries(MessageAttributes)
    .filter(([name, { StringValue }]) => name !== CLASS && name !== FIELDS && StringValue !== undefined)
    .map(([name, { StringValue }]) => [name, StringValue]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function receiveCountOf(message: Message): number {
  return Number(message.Attributes?.ApproximateReceiveCount ?? 1);
}

export function toPayload(message: Message, queue: string, defaultJob = NAMELESS): string {
  const { Body = '', Attributes = {} } = message;
  const { body: form, args, ...own } = ownFields(message);
  const value = parsed(Body.trim());
  const name = textField(message.MessageAttributes?.[CLASS]?.StringValue) ?? defaultJob;
  const activeJob = ACTIVE_JOB_WRAPPERS.includes(name) ? recordIn(value) : {};
  const receives = receiveCountOf(message);
  const fields = JSON.stringify({
    jid: textField(activeJob.job_id) ?? message.MessageId,
    enqueued_at: Number(Attributes.SentTimestamp) / 1000,
    tenant: Attributes.MessageGroupId === DEFAULT_GROUP ? undefined : Attributes.MessageGroupId,
    fairturn_meta: metaOf(message),
    ...own,
    class: name,
    wrapped: textField(activeJob.job_class),
    queue,
    retry_count: receives > 1 ? receives - 2 : undefined,
  });
  return `${fields.slice(0, -1)},"args":${argsText(Body, value, form)}}`;
}

/** The message as it was sent, for the dead-letter queue, with its id and its error where there is room for them. */
export function toDeadLetter(message: Message, failedPayload: string | undefined, fifo: boolean): Outgoing {
  const copy: Outgoing = {
    MessageBody: message.Body ?? '',
    MessageAttributes: Object.fromEntries(
      Object.entries(message.MessageAttributes ?? {}).map(
        ([name, { DataType, StringValue, BinaryValue }]) => [name, { DataType, StringValue, BinaryValue }],
      ),
    ),
    MessageGroupId: message.Attributes?.MessageGroupId,
    // A job that was moved back and died again within five minutes must not be merged with its first copy.
    MessageDeduplicationId: fifo
      ? createHash('sha256').update(`${message.ReceiptHandle}`).digest('hex')
      : undefined,
  };
  if (failedPayload === undefined) return copy;

  const { id, fields } = readJob(failedPayload) as Job;
  const notes = JSON.stringify({
    ...ownFields(message),
    jid: id,
    error_class: fields.error_class,
    error_message: textField(fields.error_message)?.slice(0, LONGEST_ERROR).toWellFormed(),
  });
  const attributes = { ...copy.MessageAttributes, [FIELDS]: textAttribute(legalJson(notes)) };
  const noted = { ...copy, MessageAttributes: attributes };
  return Object.keys(attributes).length <= LIMITS.attributes && bytesOf(noted) <= LIMITS.bytes ? noted : copy;
}
