/** Blocks the event loop, as a handler that computes would. */
export const blockFor = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
