// A command's file only declares its flags. It imports what does the work when it runs, so that the CLI starts fast.
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { registerDemo } from './commands/demo.ts';
import { registerEnqueue } from './commands/enqueue.ts';
import { registerJob } from './commands/job.ts';
import { registerJobs } from './commands/jobs.ts';
import { registerQueues, registerSchedules, registerWorkers } from './commands/listings.ts';
import { registerQueue } from './commands/queue.ts';
import { registerSimulate } from './commands/simulate.ts';
import { registerWeb } from './commands/web.ts';
import { registerWork } from './commands/work.ts';
import { examples, type StoreFlags, urlOption } from './flags.ts';
import { printError } from './output.ts';

const COMMANDS = [
  registerWork,
  registerEnqueue,
  registerQueues,
  registerQueue,
  registerJobs,
  registerJob,
  registerSchedules,
  registerWorkers,
  registerWeb,
  registerSimulate,
  registerDemo,
];

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  const program = new Command('fairturn')
    .description('Background jobs that run in the order you chose.')
    .version(version)
    .enablePositionalOptions()
    // Before the command's name, as in a shell alias, --url means the same as after it.
    .addOption(urlOption().hideHelp())
    .hook('preSubcommand', (parent, command) => {
      const { url } = parent.opts<StoreFlags>();
      if (url !== undefined) command.setOptionValueWithSource('url', url, 'cli');
    })
    .configureOutput({ outputError: (message) => printError(message.replace(/^error: /, '')) })
    .addHelpText(
      'after',
      examples(
        'demo',
        'queue reports mark-dynamic',
        `enqueue Report '{"id": 1}' -q reports --priority 20`,
        'work -r jobs.ts',
        'help work',
      ),
    )
    .exitOverride();
  for (const register of COMMANDS) register(program);
  return program;
}
