// What each script in lua/scripts answers. lua/reply.lua says how it travels: a list that is empty is left out.
import type { JobState } from '../../job/info.ts';
import type { Line, Spending } from '../../scheduling/outlook.ts';
import type { Supply } from '../../scheduling/walk.ts';
import type { BlockedPlace, Totals } from '../inspection.ts';
import type { StoredStep } from '../journals.ts';
import type { First, Refusal, Revocation } from '../session.ts';
import type { Glance } from '../watching.ts';
import { type Fields, numberOf } from './fields.ts';

/** The index of some bytes in the reply. They travel beside the JSON, since a payload may not be UTF-8. */
export type Blob = number;

export interface Revoked<Why = Revocation> {
  index: number;
  why: Why;
}

export interface Leased {
  token: string;
  queue: string;
  ranAlone: boolean;
  cancelled: boolean;
  arrival: number;
  startedAtMs: number;
  progress?: string;
  payload?: Blob;
}

export interface Shown {
  /** How many of the worker's jobs the store lists now. */
  shown: number;
  revoked?: Revoked[];
}

export interface Scored {
  member: Blob;
  score: string;
}

export interface Offered {
  queue: string;
  ending: Supply['end'];
  retryInMs?: number;
  /** How many entries of its inbox are still to be ranked. */
  owed?: number;
  keys?: string[];
  /** The others follow it, one for each key. */
  firstRecord?: Blob;
}

export interface Found {
  state: JobState;
  key?: string;
  payload: Blob;
  queue?: string;
  workerId?: string;
  isCancelled?: boolean;
  atMs?: number;
  score?: string;
  progress?: string;
  result?: Blob;
}

export interface QueueFigures {
  dynamic: boolean;
  settings: Fields;
  paused: boolean;
  isInOrder: boolean;
  waiting: number;
  running: number;
  rateFreeInMs?: number;
  budgetFreeInMs?: number;
  holdsAllTenants?: boolean;
  head?: Blob;
}

export type WindowFigures = Partial<Record<'rate' | 'budget', Omit<Spending, 'oldest'> & Partial<Spending>>>;

export type LineFigures = WindowFigures &
  Pick<Line, 'ahead' | 'standsFor'> &
  Partial<Pick<Line, 'tenant' | 'running' | 'equals' | 'costs'>> & { fields?: Fields };

/** Sidekiq's own fields, as it stores them. */
export interface Process {
  id: string;
  info: string;
  beat?: string;
  quiet?: string;
  concurrency?: string;
  work?: string[];
}

/** A run of jobs. One that has a unique key is always alone in its run. */
type Unstored = { first: number; count: number } & (
  | { why: 'refused' | 'later' }
  | { why: 'duplicate'; holderId: string; priority: string; bytes: number }
  | { why: 'taken'; value: string }
  | { why: 'unknown'; holderId: string; digest: string }
);

/** The scripts that aren't here answer nothing. */
export interface Replies {
  add: { unstored?: Unstored[] };
  beat: Shown & { nowMs: number; signal?: string };
  blocked: { jobs?: { barrier: string; id: string; atMs?: number; payload: Blob }[]; rest?: BlockedPlace };
  cells: { found?: { key: string; value?: Blob }[]; nextScore?: string };
  commit: { unmet?: number[]; tried?: number };
  'commit-if-room': Replies['commit'];
  configure: { needsReview: boolean };
  due: Record<'retrying' | 'scheduled', { page?: Scored[]; nextScore?: string }>;
  each: { items?: string[]; cursor: string };
  exchange: { refused?: Revoked<Refusal>[]; offers?: Offered[]; isDry: boolean };
  find: { entries: (Found | 'ended' | 'unplaced')[] };
  firsts: { firsts?: First[] };
  glance: { glances: Glance[] };
  hello: { nowMs: number; format: string };
  history: { found?: { fromMs: number; sums: number[] }[] };
  holder: { id: string; verdict: 'held' | 'free' | 'unknown' };
  holders: { held?: { key: string; token: string; worker: string }[]; cursor: string };
  journal: { ids?: string[]; steps?: StoredStep[]; values?: (Blob | false)[]; children?: string[] };
  lapsed: { lapsed?: string[] };
  lead: { leads: boolean };
  leased: { jobs: (Leased | false)[] };
  line: { count: number; page?: { payload: Blob; key: string }[]; read?: number; after?: string };
  locate: { noted: number; cursor?: string };
  outlook: WindowFigures & { lines?: LineFigures[]; defaults?: Fields; tenantConcurrency?: number };
  page: { ties: number; page?: (Scored & { isBeside?: true })[]; hasMore: boolean };
  position: { ahead?: number; aheadIsMinimum?: boolean; firstId?: string };
  processes: { processes: (Process | false)[] };
  rerank: { hasMore: boolean; owed?: number };
  review: { cursor: string };
  scan: {
    hits?: { payload: Blob; score?: string; queue?: string }[];
    rest?: { cursor: string; listsDone?: number };
  };
  states: { states: QueueFigures[]; nowMs: number };
  sweep: { disordered?: string[]; hasMore: boolean; marksFrom: number; knownFrom: string };
  tenant: { isInOrder: boolean };
  'tenant-state': { fields: Fields; nowMs: number; isInOrder: boolean; running?: number };
  totals: Totals;
  waiting: { page?: { payload: Blob; key?: string }[]; isOutOfOrder?: boolean };
  work: Shown;
}

export type Bytes = (blob: Blob) => Buffer;
export type Reply<Name> = (Name extends keyof Replies ? Replies[Name] : object) & { bytes: Bytes };

export function decodeReply<Name>(raw: unknown): Reply<Name> {
  const items = (raw ?? []) as Buffer[];
  const reply = JSON.parse(items[0]?.toString() ?? '{}');
  reply.bytes = (blob: Blob) => items[blob];
  return reply;
}

const ORDER_BYTES = 16;
const LENGTH_BYTES = 4;

/** For a record as lua/records.lua writes it. */
export function decodeRecord(record: Buffer): { payload: Buffer; hasNoTenant: boolean } {
  const tenantAt = ORDER_BYTES + LENGTH_BYTES + record.readUInt32BE(ORDER_BYTES);
  const tenantBytes = record.readUInt32BE(tenantAt);
  return { payload: record.subarray(tenantAt + LENGTH_BYTES + tenantBytes), hasNoTenant: tenantBytes === 0 };
}

/** A score in seconds, as Sidekiq writes it. */
export function msOfScore(score: string): number {
  return Math.round(numberOf(score) * 1000);
}

/** Redis gives fields and their values in one flat list. */
export function pairs(flat: readonly string[]): [field: string, value: string][] {
  return Array.from({ length: flat.length / 2 }, (_, index) => [
    flat[index * 2] as string,
    flat[index * 2 + 1] as string,
  ]);
}
