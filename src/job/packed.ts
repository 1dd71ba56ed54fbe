// Long JSON in a payload is deflated and in base 64, as Sidekiq's stacks are.
import { deflateSync, inflateSync } from 'node:zlib';

const MOST_BYTES = 1 << 20;

/** Gives the JSON text of a field. */
export function packed(json: string): string {
  return `"${deflateSync(json).toString('base64')}"`;
}

/** Empty if the field is not a packed list, as any program may have written it. */
export function unpackedList(field: unknown): unknown[] {
  if (typeof field !== 'string') return [];
  try {
    const list = JSON.parse(
      inflateSync(Buffer.from(field, 'base64'), { maxOutputLength: MOST_BYTES }).toString(),
    );
    return Array.isArray(list) ? list : [];
  } catch {
    return [];
  }
}
