import type { HistoryBucket } from '../../../client/history.ts';
import { formatDuration } from '../../../support/duration.ts';
import { withExistingStore } from '../../existing-store.ts';
import type { ListingFlags, PeriodFlags } from '../../flags.ts';
import { printResult } from '../../output.ts';
import { table } from '../../table.ts';
import { toTheSecond } from '../../views/times.ts';

export interface HistoryFlags extends ListingFlags, PeriodFlags {
  queue?: string;
  name?: string;
}

function historyTable(buckets: readonly HistoryBucket[]): string {
  return table(buckets, [
    { title: 'FROM', cell: ({ from }) => toTheSecond(from) },
    { title: 'COMPLETED', cell: ({ completed }) => completed },
    { title: 'FAILED', cell: ({ failed }) => failed },
    { title: 'DEAD', cell: ({ dead }) => dead },
    { title: 'MEAN WAIT', cell: ({ meanWaitMs }) => formatDuration(meanWaitMs), align: 'right' },
    { title: 'MEAN RUN', cell: ({ meanRunMs }) => formatDuration(meanRunMs), align: 'right' },
  ]);
}

export async function showHistory(flags: HistoryFlags): Promise<void> {
  const { queue, name, since, until } = flags;
  const buckets = await withExistingStore(flags, (client) => client.history({ queue, name, since, until }));
  printResult(flags, buckets, () =>
    buckets.length > 0 ? historyTable(buckets) : 'No such job ended in that time.',
  );
}
