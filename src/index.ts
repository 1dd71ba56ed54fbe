export type { BulkQuery } from './client/bulk.ts';
export type { Client } from './client/client.ts';
export { type ConnectOptions, connect } from './client/connect.ts';
export type { EnqueueMiddleware } from './client/enqueue-middleware.ts';
export type { Explanation } from './client/explain.ts';
export type { HistoryBucket, HistoryQuery } from './client/history.ts';
export type { JobHandle } from './client/job-handle.ts';
export type { JobPage, JobQuery } from './client/listing.ts';
export type { ModuleContext } from './client/module-context.ts';
export type { QueueHandle, QueueStats } from './client/queue-handle.ts';
export type { QueueSettings } from './client/queue-settings.ts';
export type { ScheduleHandle } from './client/schedule-handle.ts';
export type { ScheduleInfo } from './client/schedules.ts';
export type { TenantHandle, TenantSettings, TenantStats } from './client/tenant-handle.ts';
export {
  type ChildItem,
  type ChildOptions,
  defineJob,
  type EnqueueItem,
  type JobContext,
  type JobDefinition,
  type RunnableJob,
} from './job/definition.ts';
export type { EnqueueOptions } from './job/enqueue-options.ts';
export type { JobInfo, JobState } from './job/info.ts';
export type { LogLine } from './job/logs.ts';
export type { StepInfo } from './job/steps.ts';
export { fairShare } from './scheduling/fair-share.ts';
export type { Strategy, StrategyFactory } from './scheduling/strategy.ts';
export { strictPriority } from './scheduling/strict-priority.ts';
export { weightedRoundRobin } from './scheduling/weighted-round-robin.ts';
export type { WorkerInfo } from './store/inspection.ts';
export type { Duration } from './support/duration.ts';
export { EnqueueError, type ErrorCode, FairturnError, PermanentError } from './support/errors.ts';
export type { Logger } from './support/logger.ts';
export type { WorkerEvents } from './worker/events.ts';
export type { RunMiddleware, WorkOptions } from './worker/options.ts';
export type { ScheduleOptions } from './worker/schedules/schedule.ts';
export type { Worker } from './worker/worker.ts';
