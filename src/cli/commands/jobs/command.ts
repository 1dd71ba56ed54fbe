import type { Command } from 'commander';
import { JOB_STATES } from '../../../job/info.ts';
import {
  actions,
  examples,
  jsonOption,
  oneOf,
  parseCount,
  refuseFlags,
  urlOption,
  withPeriod,
} from '../../flags.ts';
import type { BulkAction, JobsFlags } from './run.ts';

const ACTIONS: Record<BulkAction, string> = {
  retry: 'make every matching scheduled, retrying or dead job wait now',
  delete: 'delete every matching scheduled, retrying or dead job',
};

const FILTERS = ['queue', 'name', 'tenant', 'parent', 'error', 'search', 'since', 'until'] as const;

function checkFlags(command: Command, action: BulkAction | undefined, flags: Partial<JobsFlags>): void {
  if (!flags.state) command.error(`jobs needs --state, with one of: ${JOB_STATES.join(', ')}.`);
  if (action)
    refuseFlags(command, ['limit', 'cursor'], `is for listing: ${action} takes every job that matches.`);
  else
    refuseFlags(command, ['all'], 'goes with the action retry or delete. For a longer list, raise --limit.');
  if (flags.all) refuseFlags(command, FILTERS, "can't be used with --all, which means no filter.");
  // Every job has the empty text in it, as when a shell variable is unset.
  const isFiltered = FILTERS.some((filter) =>
    filter === 'search' ? flags.search : flags[filter] !== undefined,
  );
  if (action === 'delete' && !flags.all && !isFiltered)
    command.error(
      `To delete every ${flags.state} job, add --all. To delete some, add --name, --queue, --tenant, --parent, --error, --search, --since or --until.`,
    );
}

export function registerJobs(program: Command): void {
  const jobs = program
    .command('jobs')
    .summary('list jobs, or retry or delete them in bulk')
    .description(
      'With no action, list the jobs in a state. Waiting jobs are listed queue by queue, in run order, and ended ones latest first.',
    )
    .usage('--state <state> [options] [action]')
    .argument('[action]', 'see below', oneOf(Object.keys(ACTIONS) as BulkAction[]))
    .option('--state <state>', JOB_STATES.join(', '), oneOf(JOB_STATES))
    .option('-q, --queue <name>', 'only those of this queue')
    .option('--name <name>', 'only those with this name')
    .option('--tenant <name>', 'only those of this tenant')
    .option('--parent <id>', 'only the children of this job')
    .option('--error <name>', 'only those whose latest error has this name')
    .option('--search <text>', "only those with this text in their name or their error's message");
  withPeriod(jobs)
    .option('--limit <n>', 'the most to list', parseCount, 100)
    .option('--cursor <cursor>', 'go on from where the previous page ended')
    .option('--all', 'confirm a delete that has no filter')
    .addOption(jsonOption())
    .addOption(urlOption())
    .addHelpText('after', actions(ACTIONS))
    .addHelpText(
      'after',
      examples(
        'jobs --state waiting -q reports',
        'jobs --state dead --json',
        'jobs --state dead --since 1d --search timeout',
        'jobs --state retrying --parent $ID',
        'jobs --state dead --name SendMail retry',
        'jobs --state dead --all delete',
      ),
    )
    .action(async (action: BulkAction | undefined, flags: JobsFlags, command: Command) => {
      checkFlags(command, action, flags);
      const { changeJobs, listJobs } = await import('./run.ts');
      await (action ? changeJobs(action, flags) : listJobs(flags));
    });
}
