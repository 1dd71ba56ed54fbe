import { fairShare } from '../scheduling/fair-share.ts';
import type { StrategyFactory } from '../scheduling/strategy.ts';
import { strictPriority } from '../scheduling/strict-priority.ts';
import { weightedRoundRobin } from '../scheduling/weighted-round-robin.ts';
import { describe } from '../support/describe.ts';
import { invalidOption, suggest } from '../support/options.ts';
import { findModule, importModule, isModulePath, type Reference } from './modules.ts';
import { speller } from './values.ts';

const BUILT_IN: Record<string, StrategyFactory> = {
  WeightedRoundRobin: weightedRoundRobin,
  StrictPriority: strictPriority,
  FairShare: fairShare,
};

const nameOf = speller(Object.keys(BUILT_IN));

/** One of ours, by its name in any usual spelling, or the default export of a module. */
export async function loadStrategy(reference: Reference): Promise<StrategyFactory> {
  const { value, where } = reference;
  const builtIn = BUILT_IN[nameOf(value.replace(/^(::)?Shoryuken::Polling::/, '')) ?? ''];
  if (builtIn) return builtIn;
  if (!isModulePath(value)) {
    const hint = suggest(value, Object.keys(BUILT_IN));
    throw invalidOption(where, `${describe(value)} is neither a strategy nor a module's path. ${hint}`);
  }

  const exported = await importModule(findModule(reference));
  const [factory, ...others] = Object.values(exported.default ? [exported.default] : exported);
  if (typeof factory === 'function' && others.length === 0) return factory as StrategyFactory;
  throw invalidOption(
    where,
    `${describe(value)} exports no strategy. Write: export default ({ queues, delayMs }) => ({ next(now) { … } }).`,
  );
}
