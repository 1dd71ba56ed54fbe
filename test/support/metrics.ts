import { spawnSync } from 'node:child_process';
import { expect } from 'vitest';

/** prom-client's own gauges, under the names that dashboards know them by. */
const MISNAMED = ['handles', 'requests', 'resources'].map(
  (what) => `nodejs_active_${what}_total non-counter metrics should not have "_total" suffix`,
);

export function expectPromtoolToAccept(text) {
  const { error, stderr } = spawnSync('promtool', ['check', 'metrics'], { input: text, encoding: 'utf8' });
  expect(error).toBeUndefined();
  expect(stderr.trim().split('\n')).toEqual(MISNAMED);
}

/** fairturn's series, without their prefix. */
export function seriesOf(text) {
  return Object.fromEntries(
    [...text.matchAll(/^fairturn_(.*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );
}
