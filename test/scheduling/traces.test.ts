import { strictPriority, weightedRoundRobin } from 'fairturn';
import { expect, test } from 'vitest';
import traces from '../fixtures/data/polling-traces.json';

const FACTORIES = { WeightedRoundRobin: weightedRoundRobin, StrictPriority: strictPriority };

test.each(traces)('decides as Shoryuken did: $name', ({ strategy: name, queues, delay, steps }) => {
  const strategy = FACTORIES[name]({
    queues: queues.map(([name, weight]) => ({ name, weight })),
    delayMs: delay * 1000,
  });
  const decisions = [];
  let now = 0;
  for (const step of steps) {
    if (step.op === 'advance') now += step.seconds * 1000;
    else if (step.op === 'found') strategy.found(step.queue, step.count, now);
    else decisions.push(strategy.next(now)[0] ?? null);
  }
  expect(decisions).toEqual(steps.filter((step) => step.op === 'next').map((step) => step.expect));
});
