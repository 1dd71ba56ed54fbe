import { type Destination, GONE, removed } from '../job/destination.ts';
import { type JobInfo, jobInfo } from '../job/info.ts';
import { isJunk, type Job, type Junk, readJob } from '../job/payload.ts';
import type { Entry } from '../store/session.ts';

export function jobOf(entry: Entry): Job | Junk {
  return readJob(entry.payload, entry.queue);
}

export function infoOf(entry: Entry): JobInfo {
  return jobInfo(jobOf(entry), entry);
}

export function deletionOf(entry: Entry): Destination {
  const job = jobOf(entry);
  return isJunk(job) ? GONE : removed(job);
}
