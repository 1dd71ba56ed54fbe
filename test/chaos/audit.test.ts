// An audit that excuses too much would pass any run.
import { expect, test } from 'vitest';
import { audit } from './audit.mjs';

const at = (seconds, what, by, fields) => ({ atMs: seconds * 1000, what, by, ...fields });
const start = (seconds, by, attempt = 1, job = 'j') => at(seconds, 'started', by, { job, id: job, attempt });
const about = (what) => (seconds, by) => at(seconds, what, by, { job: 'j' });
const [finish, confirm, threw] = ['finished', 'confirmed', 'threw'].map(about);
const silence = (how, from, to, process) =>
  at(to, 'silenced', 'c', { how, process, slots: 1, fromMs: from * 1000 });
const kill = (seconds, process) => silence('kill', seconds, seconds, process);
const release = (ids) => at(3, 'released', 'A', { ids });

const judge = (...notes) => audit(notes.flat().toSorted((a, b) => a.atMs - b.atMs));

test.for([
  ['a kill of its worker', 'kill', [kill(2, 'A')]],
  ['a kill before its end was confirmed', 'kill', [finish(2, 'A'), kill(3, 'A')]],
  ['a long freeze of its worker', 'freeze', [silence('freeze', 2, 20, 'A')]],
  ['a stop that named it', 'stop', [release(['j'])]],
  ['a snooze with a hold', 'hold', [about('snoozed')(2, 'A')]],
  ['nothing', undefined, []],
  ['a kill of another worker', undefined, [kill(2, 'C')]],
  ['a kill that came later', undefined, [kill(11, 'A')]],
  ['a kill after its end was confirmed', undefined, [finish(2, 'A'), confirm(2, 'A'), kill(3, 'A')]],
  ['a freeze after its end was confirmed', undefined, [confirm(2, 'A'), silence('freeze', 3, 20, 'A')]],
  ['a stop that named others', undefined, [release(['k'])]],
  ['a failure that used no attempt', undefined, [threw(2, 'A')]],
  ['a restart of Redis', undefined, [at(2, 'fault', 'c', { name: 'Redis killed and restarted' })]],
])('a second run after %s is excused by: %s', ([, excuse, between]) => {
  const { failures, repeats } = judge(start(1, 'A'), start(10, 'B'), between);
  expect(Object.keys(repeats)).toEqual(excuse ? [excuse] : []);
  expect(failures).toHaveLength(excuse ? 0 : 1);
});

test.for([
  ['after the first finished', [], [start(1, 'A'), finish(2, 'A')]],
  ['while the first ran', ['out of order'], [start(1, 'A'), finish(6, 'A')]],
  [
    'before the first ran again',
    ['out of order'],
    [start(1, 'A'), finish(2, 'A'), kill(3, 'A'), start(9, 'C')],
  ],
  [
    'before a frozen worker woke with the first',
    [],
    [start(3, 'C'), finish(4, 'C'), silence('freeze', 1, 9, 'A'), start(9, 'A')],
  ],
])('the second job of a sequence starts %s: %j', ([, expected, first]) => {
  const jobs = ['j', 'k'];
  const enqueue = [at(0, 'offered', 'p', { jobs, sequences: ['s', 's'] }), at(0, 'accepted', 'p', { jobs })];
  const { failures } = judge(enqueue, first, start(5, 'B', 1, 'k'), at(5, 'finished', 'B', { job: 'k' }));
  expect(failures.map((failure) => failure.split(':')[0])).toEqual(expected);
});

test('only a failure may use an attempt', () => {
  expect(judge(start(1, 'A'), threw(2, 'A'), start(10, 'B', 2)).repeats).toEqual({ 'planned retry': 1 });
  expect(judge(start(1, 'A'), kill(2, 'A'), start(10, 'B', 2)).failures).toHaveLength(1);
});

test('a kill excuses no more jobs than its worker had slots', () => {
  const twice = (job) => [start(1, 'A', 1, job), start(10, 'B', 1, job)];
  expect(judge(...twice('j'), ...twice('k'), kill(2, 'A')).failures).toEqual([
    expect.stringContaining(': k'),
  ]);
});

test('a start on waking whose end was confirmed is excused only if that end may have been sent twice', () => {
  const twice = [
    start(5, 'B'),
    confirm(6, 'B'),
    silence('freeze', 0, 10, 'A'),
    start(10, 'A'),
    confirm(11, 'A'),
  ];
  const earlier = (until) => [at(-2, 'outage', 'A'), at(until, 'recovered', 'A')];
  for (const outage of [at(10.5, 'outage', 'A'), earlier(11)])
    expect(judge(twice, outage)).toMatchObject({ failures: [], repeats: { freeze: 1 } });
  for (const outage of [[], at(10.5, 'outage', 'B'), at(12, 'outage', 'A'), earlier(-1)])
    expect(judge(twice, outage).failures).toHaveLength(1);
});

test("a start on waking from one freeze does not use up the next one's slots", () => {
  const stale = [start(1, 'B'), kill(2, 'B'), silence('freeze', 0, 10, 'A'), start(10, 'A'), start(25, 'C')];
  const inHand = [start(15, 'A', 1, 'k'), silence('freeze', 20, 30, 'A'), start(25, 'C', 1, 'k')];
  expect(judge(stale, inHand)).toMatchObject({ failures: [], repeats: { freeze: 2, kill: 1 } });
});

test("a job that a kill took just after a freeze does not use up the freeze's slots", () => {
  const faults = [silence('freeze', 0, 10, 'A'), kill(11, 'A')];
  const killed = (job) => [start(10.5, 'A', 1, job), start(20, 'B', 1, job)];
  const offered = at(1, 'offered', 'P', { jobs: ['j'] });
  const stale = [start(8, 'B', 1, 'k'), start(10, 'A', 1, 'k')];
  expect(judge(faults, offered, killed('j'), stale).failures).toEqual([]);
  expect(judge(faults, killed('j'), killed('l'), stale).failures).toHaveLength(1);
});

test("one worker's start on waking does not use up the slots of another that froze", () => {
  const freezes = [silence('freeze', 2, 20, 'A'), silence('freeze', 0, 5, 'B')];
  const twice = (job, seconds, by) => [start(1, 'A', 1, job), start(seconds, by, 1, job)];
  const excused = [...freezes, ...twice('j', 5, 'B'), ...twice('k', 10, 'C')];
  expect(judge(excused)).toMatchObject({ failures: [], repeats: { freeze: 2 } });
  expect(judge(excused, twice('l', 5, 'B')).failures).toHaveLength(1);
});

test('a job must finish if it was accepted, and must not start if it was refused', () => {
  const fate = (what) => at(0, what, 'P', { jobs: ['j'] });
  expect(judge(fate('accepted'), start(1, 'A'), kill(2, 'A')).failures).toEqual(['lost: j']);
  expect(judge(fate('refused'), start(1, 'A')).failures).toEqual(['ran though refused: j']);
  expect(judge(fate('unsure')).failures).toEqual([]);
});

test('a job may be taken for poison only after three deaths of workers', () => {
  const life = [
    at(0, 'offered', 'P', { jobs: ['j'] }),
    at(9, 'buried', 'c', { job: 'j', diedAtMs: 8000, reason: 'The job crashed its worker' }),
  ];
  expect(judge(...life, kill(1, 'A'), kill(2, 'B')).failures).toHaveLength(1);
  expect(judge(...life, kill(1, 'A'), kill(2, 'B'), kill(3, 'C'))).toMatchObject({
    failures: [],
    takenForPoison: 1,
  });
});
