// A command's file only declares its flags. It imports what does the work when it runs, so that the CLI starts fast.
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { registerSimulate } from './commands/simulate.ts';
import { registerWeb } from './commands/web.ts';
import { registerWork } from './commands/work.ts';
import { printError } from './output.ts';

const COMMANDS = [registerWork, registerWeb, registerSimulate];

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  const program = new Command('fairturn')
    .description('Background jobs that run in the order you chose.')
    .version(version)
    .configureOutput({ outputError: (message) => printError(message.replace(/^error: /, '')) })
    .exitOverride();
  for (const register of COMMANDS) register(program);
  return program;
}
