#!/usr/bin/env node
import { debuglog } from 'node:util';
import { CommanderError } from 'commander';
import { toError } from '../support/describe.ts';
import { hasCode } from '../support/errors.ts';
import { printError } from './output.ts';
import { createProgram } from './program.ts';

const FAILURE = 1;
const WRONG_USAGE = 2;

/** When a reader such as `head` leaves early, the command still runs to its end and cleans up. */
function outliveReader(stream: NodeJS.WriteStream): void {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    if (stream === process.stdout && !process.exitCode)
      printError(`Can't write the output: ${error.message}`);
    process.exitCode = FAILURE;
  });
}

/** Drivers' notices about their own future, which would otherwise head the output of every command. */
function isDriverNotice({ name, message }: Error): boolean {
  const isSqlite = name === 'ExperimentalWarning' && message.includes('SQLite');
  return isSqlite || message.startsWith('NodeVersionSupportWarning: The AWS SDK');
}

function hideDriverNotices(): void {
  const printers = process.listeners('warning');
  process.removeAllListeners('warning').on('warning', (warning) => {
    if (isDriverNotice(warning)) return;
    for (const printer of printers) printer(warning);
  });
}

function reportFailure(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander has printed it already, and leaves the same way after --help.
    if (error.exitCode !== 0) process.exitCode = WRONG_USAGE;
    return;
  }
  printError(toError(error).message);
  debuglog('fairturn')('%O', error);
  process.exitCode = hasCode(error, 'INVALID_OPTION') ? WRONG_USAGE : FAILURE;
}

outliveReader(process.stdout);
outliveReader(process.stderr);
hideDriverNotices();
await createProgram().parseAsync().catch(reportFailure);
