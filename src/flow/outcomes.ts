// What a handler is given for children that have all ended.
import type { ChildFailure } from '../job/lineage.ts';
import type { ChildrenHead } from '../job/steps.ts';
import { count, describe } from '../support/describe.ts';
import { FairturnError } from '../support/errors.ts';
import type { ReadStep } from './journal.ts';

const MOST_NAMED = 5;

export function valueIn(text: string): unknown {
  return text === '' ? undefined : JSON.parse(text);
}

function reasonFor({ head, values = [] }: ReadStep<ChildrenHead>, index: number): FairturnError {
  const { id, code, message }: ChildFailure = JSON.parse(values[index] as string);
  return new FairturnError(code, `${head.job} ${id} ${message}`);
}

export function settledOutcomes(step: ReadStep<ChildrenHead>): PromiseSettledResult<unknown>[] {
  const failed = new Set(step.failedIndexes);
  return (step.values ?? []).map((text, index) =>
    failed.has(index)
      ? { status: 'rejected', reason: reasonFor(step, index) }
      : { status: 'fulfilled', value: valueIn(text) },
  );
}

/** Its cause is the reason of the first that failed. */
export function childFailed(step: ReadStep<ChildrenHead>): FairturnError {
  const { head, failedIndexes = [] } = step;
  const named = failedIndexes.slice(0, MOST_NAMED);
  const reasons = named.map((index) => reasonFor(step, index));
  const failures = reasons.map(({ message }, at) =>
    head.kind === 'child' ? message : `item ${named[at]}, ${message}`,
  );
  if (failedIndexes.length > MOST_NAMED)
    failures.push(`and ${count(failedIndexes.length - MOST_NAMED, 'other')}.`);
  const [failed, total] = [failedIndexes.length, head.total].map((amount) => amount.toLocaleString('en-US'));
  const which = head.kind === 'child' ? 'The child' : `${failed} of the ${total} children`;
  const message = `${which} of ${describe(head.name)} did not complete: ${failures.join('; ')}`;
  return new FairturnError('CHILD_FAILED', message, { cause: reasons[0] });
}
