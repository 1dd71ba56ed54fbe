// The worker's process: the signals that it obeys, and how it ends.
import { type ChildProcess, type ForkOptions, fork } from 'node:child_process';

/**
 * One Ctrl-C can arrive as several signals: npm passes the terminal's INT on, and Foreman follows it with TERM.
 * A true second one must still count, so the margin is narrow.
 */
const SAME_KEYPRESS_MS = 100;

export interface Orders {
  readonly stop: () => void;
  readonly quiet: () => void;
}

export function obeySignals({ stop, quiet }: Orders): void {
  let isSameKeypress = false;
  const onStopSignal = (signal: NodeJS.Signals): void => {
    if (isSameKeypress) return;
    if (signal === 'SIGINT') {
      isSameKeypress = true;
      // A turn after the timer, so that a signal which waited for a busy handler is heard first.
      setTimeout(() => setImmediate(() => (isSameKeypress = false)), SAME_KEYPRESS_MS).unref();
    }
    stop();
  };
  process.on('SIGINT', onStopSignal);
  process.on('SIGTERM', onStopSignal);
  process.on('SIGTSTP', quiet);
  // A worker that was forked, as under --watch, must not outlive its parent.
  if (process.connected) process.on('disconnect', stop);
}

/**
 * Users' code may hold the process open, with a pool of connections or an abandoned handler's timer.
 * This waits a turn, so that an error on its way up is printed first, and then for the output to drain.
 */
export function exitSoon(): void {
  setImmediate(() => process.stdout.write('', () => process.stderr.write('', () => process.exit())));
}

/** Runs this command again with other arguments. In a process group of its own, it gets Ctrl-C only from here, and so only once. */
export function forkCommand(edit: (args: string[]) => string[], options: ForkOptions = {}): ChildProcess {
  const [, program = '', ...args] = process.argv;
  return fork(program, edit(args), { ...options, detached: true });
}

/** Ends a process from `forkCommand`, with whatever its handlers started. */
export function killGroup(pid: number): void {
  try {
    // Windows has no process groups.
    process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}
