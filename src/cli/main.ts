#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { FairturnError } from '../support/errors.ts';
import { registerSimulate } from './commands/simulate.ts';
import { registerWeb } from './commands/web.ts';
import { registerWork } from './commands/work.ts';

const program = new Command('fairturn')
  .description('Background jobs that run in the order you chose.')
  .exitOverride();
for (const register of [registerWork, registerSimulate, registerWeb]) register(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else if (error instanceof FairturnError) {
    console.error(`fairturn: ${error.message}`);
    process.exitCode = error.code === 'INVALID_OPTION' ? 2 : 1;
  } else {
    throw error;
  }
}
