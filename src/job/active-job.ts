// Rails' Active Job puts its own envelope inside `args`, with markers that mean something only to Ruby.
import { textField } from './payload.ts';

const MARKERS = new Set([
  '_aj_serialized',
  '_aj_symbol_keys',
  '_aj_ruby2_keywords',
  '_aj_hash_with_indifferent_access',
]);

function withoutMarkers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutMarkers);
  if (typeof value !== 'object' || value === null) return value;
  if ('_aj_globalid' in value) return value._aj_globalid;

  const entries = Object.entries(value).filter(([key]) => !MARKERS.has(key));
  if ('_aj_serialized' in value && 'value' in value) {
    // Rails' own serializers add a time's zone and a duration's parts, but their `value` is complete without them.
    const isBuiltIn = textField(value._aj_serialized)?.startsWith('ActiveJob::Serializers::');
    if (isBuiltIn || entries.length === 1) return withoutMarkers(value.value);
  }
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutMarkers(member)]));
}

/** The arguments that `perform` would get, or `undefined` if this is no Active Job. */
export function activeJobArguments(wrapped: unknown, args: readonly unknown[]): unknown[] | undefined {
  const envelope = args[0] as { job_class?: unknown; arguments?: unknown } | null | undefined;
  if (wrapped === undefined || envelope?.job_class !== wrapped || !Array.isArray(envelope.arguments))
    return undefined;
  return envelope.arguments.map(withoutMarkers);
}
