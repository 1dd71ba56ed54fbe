/** An open Postgres transaction: a `pg` client as it is, or a line of code round any other driver. */
export interface Transaction {
  query(text: string, values: string[]): PromiseLike<{ readonly rows: readonly unknown[] }>;
}

export function isPool(value: unknown): boolean {
  const { connect, totalCount } = Object(value) as { connect?: unknown; totalCount?: unknown };
  return typeof connect === 'function' && typeof totalCount === 'number';
}

/** It doesn't show the value, which may hold a password. */
export function problemWith(given: unknown): string | undefined {
  if (isPool(given))
    return 'transaction is a pool, which would commit the job at once. Pass the client on which you ran BEGIN.';
  return typeof (given as Partial<Transaction> | null)?.query === 'function'
    ? undefined
    : 'transaction must be a pg client, or an object whose query(text, values) resolves to { rows }.';
}
