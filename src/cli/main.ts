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

/** Node 22 and 24 call their SQLite experimental, which is nothing that a user of the CLI can act on. */
function hideSqliteWarning(): void {
  const printers = process.listeners('warning');
  process.removeAllListeners('warning').on('warning', (warning) => {
    if (warning.name === 'ExperimentalWarning' && warning.message.includes('SQLite')) return;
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
hideSqliteWarning();
await createProgram().parseAsync().catch(reportFailure);
