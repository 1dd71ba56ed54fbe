// Carries out a plan (flow-plans.mjs), and notes what the handler does and is given.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { BATCH, FAILED, pathOf, resultOf } from './flow-plans.mjs';
import { defineJob, PermanentError } from './library.mjs';

const isChildFailure = (error) => error?.code === 'CHILD_FAILED';

async function outcomeOfChildren(call, parent, context) {
  const { name, kind, plans, queue, handling } = call;
  const items = plans.map((plan, index) => ({
    input: { job: pathOf(parent, call, index), plan },
    ...(plan.delay && { delay: plan.delay }),
  }));
  if (handling === 'settled') {
    const outcomes = await context.children(name, 'Flow', items, { queue, settled: true });
    return outcomes.map(({ status, value }) => (status === 'fulfilled' ? value : FAILED));
  }
  try {
    if (kind === 'children') return await context.children(name, 'Flow', items, { queue });
    const { input, ...options } = items[0];
    return [await context.child(name, 'Flow', input, { ...options, queue })];
  } catch (error) {
    if (handling === 'caught' && isChildFailure(error)) return FAILED;
    throw error;
  }
}

/** `onFanOut` hears of each call for several batches of children, and of each replay of one. */
export function flowJob(note, onFanOut) {
  const stageOf = new WeakMap();

  async function outcomesOf({ job, plan }, context) {
    const startedAtMs = Date.now();
    const outcomes = [];
    const make = async (call) => {
      const { name: step, kind, ms } = call;
      if (kind === 'sleep') return context.sleep(step, `${ms}ms`);
      if (call.plans?.length > BATCH) onFanOut(job);
      if (kind !== 'step') return outcomeOfChildren(call, job, context);
      const value = await context.step(step, () => {
        note('stepping', { job, step, startedAtMs });
        return sleep(ms, randomUUID());
      });
      return void note('stepped', { job, step, value });
    };
    for (const [index, stage] of (plan.stages ?? []).entries()) {
      stageOf.set(context, index);
      outcomes.push(...(await Promise.all(stage.map(make))));
    }
    return outcomes;
  }

  const definition = defineJob({
    name: 'Flow',
    backoff: () => '50ms',
    async run(input, context) {
      const { job, plan } = input;
      const { id, attempt, tenant } = context;
      note('started', { job, id, attempt });
      const die = (error) => {
        note('finished', { job, result: FAILED });
        throw error;
      };
      const outcomes = await outcomesOf(input, context).catch((error) =>
        isChildFailure(error) ? die(error) : Promise.reject(error),
      );
      if (plan.failsOnce && attempt === 1) {
        note('threw', { job });
        throw new Error('as planned');
      }
      if (plan.dies) die(new PermanentError('as planned'));
      const result = resultOf(job, tenant, outcomes);
      note('finished', { job, result });
      return result;
    },
  });

  async function middleware({ job: context, input }, next) {
    const result = await next();
    if (context.suspended) note('suspended', { job: input.job, stage: stageOf.get(context) });
    return result;
  }

  return { definition, middleware };
}
