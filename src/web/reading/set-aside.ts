import { type SetAside, setAside } from '../../client/bulk.ts';
import { infoOf } from '../../client/entries.ts';
import { matches } from '../../client/listing.ts';
import { idFromContent } from '../../job/id.ts';
import type { JobInfo } from '../../job/info.ts';
import type { Records } from '../../store/inspection.ts';
import { checked } from '../../support/options.ts';
import type { Query } from '../links.ts';
import { type Scan, scan } from './samples.ts';

export type Filter = {
  readonly name?: string;
  readonly queue?: string;
  /** The error's name. */
  readonly error?: string;
  /** A digest of the error's message, which may be too long for a URL and too private for an access log. */
  readonly message?: string;
};

export interface ErrorGroup {
  readonly error: string;
  readonly jobs: number;
  /** Commonest first. */
  readonly messages: readonly { readonly text: string; readonly jobs: number }[];
}

/** As many as the dead set keeps by default. */
export const MOST_SCANNED = 10_000;

export function setAsideState(given: string | undefined): SetAside {
  return checked(setAside, given, 'state');
}

export function filterOf({ name, queue, error, message }: Query): Filter {
  return { name, queue, error, message };
}

export function messageDigest(message: string): string {
  return idFromContent(message);
}

export function fits(job: JobInfo, { name, queue, error, message }: Filter): boolean {
  return (
    matches(job, { name, queue, error: { name: error } }) &&
    (message === undefined || (job.error !== undefined && message === messageDigest(job.error.message)))
  );
}

/** The errors of the newest dead jobs that fit the filter, commonest first. */
export async function groupByError(
  records: Records,
  filter: Filter,
): Promise<Scan & { groups: ErrorGroup[] }> {
  const counts = new Map<string, Map<string, number>>();
  const scanned = await scan(records, { state: 'dead', most: MOST_SCANNED }, (entry) => {
    const job = infoOf(entry);
    if (!job.error || !fits(job, filter)) return;
    const { name, message } = job.error;
    const byMessage = counts.get(name) ?? new Map<string, number>();
    counts.set(name, byMessage.set(message, (byMessage.get(message) ?? 0) + 1));
  });
  const mostFirst = (a: { jobs: number }, b: { jobs: number }): number => b.jobs - a.jobs;
  const groups = [...counts].map(([error, byMessage]) => {
    const messages = [...byMessage].map(([text, jobs]) => ({ text, jobs })).sort(mostFirst);
    return { error, messages, jobs: messages.reduce((sum, { jobs }) => sum + jobs, 0) };
  });
  return { ...scanned, groups: groups.sort(mostFirst) };
}
