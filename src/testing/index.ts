export type { JobMatch } from './assertions.ts';
export type { DrainOptions, JobRun } from './drain.ts';
export type { RunOptions } from './run.ts';
export { createTestClient, type TestClient, type TestClientOptions } from './test-client.ts';
