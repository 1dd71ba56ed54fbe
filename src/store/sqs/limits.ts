/** From AWS's table of SQS quotas. */
export const LIMITS = {
  /** Entries in a receive, send, delete or change of visibility. */
  batch: 10,
  /** For one message and for a whole batch, attributes included. */
  bytes: 1_048_576,
  attributes: 10,
  delaySeconds: 900,
  waitSeconds: 20,
  /** Counted from the receive. Asking for more is an error. */
  visibilitySeconds: 12 * 3600,
  retentionSeconds: 14 * 86_400,
  queueName: 80,
} as const;

export function inTens<Item>(items: readonly Item[]): Item[][] {
  return Array.from({ length: Math.ceil(items.length / LIMITS.batch) }, (_, index) =>
    items.slice(index * LIMITS.batch, (index + 1) * LIMITS.batch),
  );
}
