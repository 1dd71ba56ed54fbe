// The fairturn that this process runs: the one just built, unless its parent named another.
export const { connect, defineJob, EnqueueError, PermanentError } = await import(
  process.env.FAIRTURN_TEST_LIBRARY || '../../dist/index.js'
);
