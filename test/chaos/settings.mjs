// Shorter than the defaults, so that a run of minutes sees many leases lapse.
export const LEASE_MS = 4000;
export const CALL_TIMEOUT = '3s';
/** Long enough for other workers to take a silent one for dead. */
export const PAST_THE_LEASE_MS = LEASE_MS + 4000;
/** Only its log says that a worker's outage is over. A fault test checks this wording, since the audit depends on it. */
export const OUTAGE_ENDED = /working again/;

export const QUEUES = {
  plain: {},
  ranked: { dynamic: true },
  capped: { dynamic: true, tenantConcurrency: 8 },
  limited: { dynamic: true },
};
/** Those of the queue `limited`. They hold back a producer's bursts, and let the steady load through. */
export const LIMITS = {
  rate: { max: 40, per: '100ms' },
  budget: { max: 100, per: '100ms' },
  tenantRate: { max: 12, per: '100ms' },
  tenantBudget: { max: 30, per: '100ms' },
};
/** A worker process for each. From 8 slots up, a worker on Redis keeps two calls in flight. */
export const WORKER_SLOTS = [4, 10, 16, 32];
export const PRODUCERS = 2;
/** For each producer. A quarter of the jobs are in one. */
export const SEQUENCES = 30;
/** One job in this many is the root of a flow, and one flow in that many is wide. */
export const FLOW_EVERY = 100;
export const WIDE_EVERY = 25;
export const FAULT_EVERY_MS = 700;
