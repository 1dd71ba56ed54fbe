import { fork } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** Starts a program from fixtures/programs, and kills it when the test ends. `messages` fills with what it sends. */
export function forkProgram(name, ...args) {
  const path = new URL(`../fixtures/programs/${name}.mjs`, import.meta.url);
  const child = fork(path, args, { execArgv: [], stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
  const messages = [];
  const exited = once(child, 'exit');
  child.on('message', (message) => messages.push(message));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  return { messages, send: (message) => child.send(message) };
}
