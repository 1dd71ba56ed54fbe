// A proxy on loopback that holds each reply for a millisecond. It runs as a thread, so that it can sleep exactly.
import { connect, createServer } from 'node:net';
import { parentPort, workerData } from 'node:worker_threads';

const DELAY_MS = 1;
const held = [];
const never = new Int32Array(new SharedArrayBuffer(4));

// Timers count whole milliseconds, so the wait is made of short sleeps with the sockets read in between.
function release() {
  while (held[0]?.dueAt <= performance.now()) {
    const { client, chunk } = held.shift();
    client.write(chunk);
  }
  if (held.length === 0) return;
  Atomics.wait(never, 0, 0, Math.min(0.25, held[0].dueAt - performance.now()));
  setImmediate(release);
}

const server = createServer({ noDelay: true }, (client) => {
  const redis = connect({ host: '127.0.0.1', port: workerData, noDelay: true });
  client.pipe(redis);
  redis.on('data', (chunk) => {
    if (held.push({ client, chunk, dueAt: performance.now() + DELAY_MS }) === 1) setImmediate(release);
  });
  for (const [one, other] of [
    [client, redis],
    [redis, client],
  ])
    one.on('error', () => {}).on('close', () => other.destroy());
}).listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));
