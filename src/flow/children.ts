// Checks the arguments of `job.child` and `job.children`.
import { type JobSpec, specFor } from '../job/definition.ts';
import { copyOfOptions, type EnqueueOptions, enqueueOptions, itemOf } from '../job/enqueue-options.ts';
import { positionOf } from '../job/lineage.ts';
import { type ChildrenHead, FLOW_LIMITS } from '../job/steps.ts';
import { checked, flag, invalidOption, options } from '../support/options.ts';
import { type ChildRequest, flowInvalid } from './attempt.ts';

/** What a handler asked for. */
export interface ChildrenCall {
  readonly head: ChildrenHead;
  readonly spec: JobSpec;
  requestFor(step: number, index: number): ChildRequest;
}

const childrenOptions = options({ settled: flag.optional(), ...enqueueOptions.shape });

export function childCall(
  name: string,
  where: string,
  job: unknown,
  input: unknown,
  given: unknown,
): ChildrenCall {
  const spec = specFor(job, where, 'second');
  const own = copyOfOptions(given, where);
  return {
    head: { kind: 'child', name, job: spec.name, total: 1, made: 0 },
    spec,
    requestFor: (step) => ({ position: positionOf(step, 0), input, options: own, where }),
  };
}

export function childrenCall(
  name: string,
  where: string,
  job: unknown,
  items: unknown,
  given: unknown,
): ChildrenCall {
  const spec = specFor(job, where, 'second');
  if (!Array.isArray(items)) throw invalidOption(where, 'items must be an array of { input, ...options }.');
  if (items.length > FLOW_LIMITS.children) {
    const [most, got] = [FLOW_LIMITS.children, items.length].map((amount) => amount.toLocaleString('en-US'));
    throw flowInvalid(
      `${where} has ${got} items, and the limit is ${most}. Give each child a share of them to fan out itself.`,
    );
  }
  const all: EnqueueOptions & { settled?: boolean } = copyOfOptions(given, where);
  checked(childrenOptions, all, where);
  const { settled, ...shared } = all;
  // The handler may change its array while the journal is read.
  const copy: unknown[] = [...items];
  return {
    head: {
      kind: 'children',
      name,
      job: spec.name,
      total: copy.length,
      made: 0,
      ...(settled && { settled }),
    },
    spec,
    requestFor(step, index) {
      const item = `${where}, item ${index}`;
      return { position: positionOf(step, index), where: item, ...itemOf(copy[index], shared, item) };
    },
  };
}
