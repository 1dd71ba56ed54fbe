import type { Command } from 'commander';
import { examples, jsonOption, urlOption, withPeriod } from '../../flags.ts';
import type { HistoryFlags } from './run.ts';

export function registerHistory(program: Command): void {
  const history = program
    .command('history')
    .summary('show how many jobs ended, and how long they took')
    .description('Show the last day by the minute, or with an earlier --since, up to 30 days by the hour.')
    .option('-q, --queue <name>', 'only jobs of this queue')
    .option('--name <name>', 'only jobs with this name');
  withPeriod(history)
    .addOption(jsonOption())
    .addOption(urlOption())
    .addHelpText('after', examples('history --since 15m', 'history --since 7d --name SendMail --json'))
    .action(async (flags: HistoryFlags) => (await import('./run.ts')).showHistory(flags));
}
