// What sidekiq.yml and shoryuken.yml have in common.
import * as z from 'zod';
import { describe } from '../support/describe.ts';
import type { QueueOptions } from '../worker/options.ts';
import type { Reading } from './environments.ts';
import { fairturnKeys } from './fairturn-file.ts';
import { isSourceFile } from './modules.ts';
import { asNumber, asText, isMap, list, onOff } from './values.ts';
import { expandQueueEntry, queueEntry } from './worker-settings.ts';

/** Ruby makes text of a name that is a number, cuts a weight's fraction off, and takes a weight of 0 for none. */
function asRubyReadsIt(written: unknown): unknown {
  const entry = expandQueueEntry(typeof written === 'number' ? [written] : written);
  if (!isMap(entry) || isMap(written)) return entry;
  const weight = asNumber(entry.weight);
  return {
    name: asText(entry.name),
    weight: typeof weight === 'number' && weight >= 0 ? Math.trunc(weight) || undefined : weight,
  };
}

export const rubyQueues = list(z.preprocess(asRubyReadsIt, queueEntry));

export const rubyKeys = { ...fairturnKeys, queues: rubyQueues.optional(), verbose: onOff.optional() };

/** A queue that is listed several times gets the sum of its weights. */
export function withRepeatsAdded(queues: readonly QueueOptions[]): QueueOptions[] {
  const byName = new Map<string, QueueOptions>();
  for (const queue of queues) {
    const earlier = byName.get(queue.name);
    const weight = (earlier?.weight ?? 1) + (queue.weight ?? 1);
    byName.set(queue.name, earlier ? { ...earlier, ...queue, weight } : queue);
  }
  return [...byName.values()];
}

/** In these files `require` usually names the Ruby application. */
export function ownModules(paths: readonly string[] = [], { file, warn }: Reading): string[] {
  for (const path of paths.filter((path) => !isSourceFile(path)))
    warn(`${file}: ignoring require ${describe(path)}, which is for Ruby. Name the jobs' module with -r.`);
  return paths.filter(isSourceFile);
}
