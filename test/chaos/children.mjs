import { once } from 'node:events';

const living = new Set();
process.once('exit', () => living.forEach((child) => child.kill('SIGKILL')));

/** A server, or a process that is frozen, would otherwise outlive a run that is interrupted. */
export function tiedToThisProcess(child) {
  living.add(child);
  return child.once('exit', () => living.delete(child));
}

export async function killProcess(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill('SIGKILL');
  await once(child, 'exit');
}
