// Rails' Active Job puts its own envelope inside `args`, with markers that mean something only to Ruby.

function withoutMarkers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutMarkers);
  if (typeof value !== 'object' || value === null) return value;
  if ('_aj_globalid' in value) return value._aj_globalid;

  const entries = Object.entries(value).filter(([key]) => !key.startsWith('_aj_'));
  const [first] = entries;
  // A symbol, time or decimal is a serializer's name and one `value`.
  if ('_aj_serialized' in value && entries.length === 1 && first?.[0] === 'value')
    return withoutMarkers(first[1]);
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutMarkers(member)]));
}

/** The arguments that `perform` would get, or `undefined` if this is no Active Job. */
export function activeJobArguments(wrapped: unknown, args: readonly unknown[]): unknown[] | undefined {
  const envelope = args[0] as { job_class?: unknown; arguments?: unknown } | null | undefined;
  if (wrapped === undefined || envelope?.job_class !== wrapped || !Array.isArray(envelope.arguments))
    return undefined;
  return envelope.arguments.map(withoutMarkers);
}
