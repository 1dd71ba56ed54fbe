// Reads the records that lua/record.lua writes.
import type { LapsedLease } from '../session.ts';

const ORDER_BYTES = 16;
const LENGTH_BYTES = 4;

function queueEnd(record: Buffer): number {
  return ORDER_BYTES + LENGTH_BYTES + record.readUInt32BE(ORDER_BYTES);
}

export function payloadOf(record: Buffer): Buffer {
  const tenantAt = queueEnd(record);
  return record.subarray(tenantAt + LENGTH_BYTES + record.readUInt32BE(tenantAt));
}

export type HeldRow = [key: Buffer, token: Buffer, flags: Buffer, record: Buffer];

/** Latest arrival first. Its bits are stored inverted, so that is ascending order. */
export function leasesOf(rows: readonly HeldRow[]): LapsedLease[] {
  return rows
    .toSorted((a, b) => a[3].compare(b[3], 8, ORDER_BYTES, 8, ORDER_BYTES))
    .map(([key, token, flags, record]) => ({
      key: key.toString(),
      token: token.toString(),
      queue: record.toString('utf8', ORDER_BYTES + LENGTH_BYTES, queueEnd(record)),
      payload: payloadOf(record),
      ranAlone: flags.includes('a'),
      cancelled: flags.includes('c'),
    }));
}
