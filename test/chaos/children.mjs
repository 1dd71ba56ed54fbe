import { once } from 'node:events';
import { createServer } from 'node:net';

const living = new Set();
process.once('exit', () => living.forEach((child) => child.kill('SIGKILL')));

/** A server, or a process that is frozen, would otherwise outlive a run that is interrupted. */
export function tiedToThisProcess(child) {
  living.add(child);
  return child.once('exit', () => living.delete(child));
}

export async function unusedPort() {
  const probe = createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

export async function killProcess(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill('SIGKILL');
  await once(child, 'exit');
}
