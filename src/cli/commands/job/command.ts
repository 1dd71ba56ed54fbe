import type { Command } from 'commander';
import {
  actions,
  atOption,
  delayOption,
  examples,
  jsonOption,
  type ListingFlags,
  oneOf,
  parseNumber,
  refuseFlags,
  type TimeFlags,
  urlOption,
} from '../../flags.ts';
import type { JobAction } from './run.ts';

const ACTIONS: Record<JobAction, string> = {
  explain: 'say why it is not running, and when it should start',
  priority: 'give it the priority that follows; a waiting job moves at once',
  reschedule: 'make a waiting, scheduled or retrying job due after --delay, or --at a time',
  cancel: 'keep it from starting, or abort it if it is running',
  retry: 'make a scheduled, retrying or dead job wait now',
  delete: 'delete a job that is not running',
};

export function registerJob(program: Command): void {
  program
    .command('job')
    .summary('show, explain, move, cancel or retry a job')
    .description(
      'With no action, show a job with its attempts and logs, and its flow as a tree if it is in one.',
    )
    .argument('<id>', "the job's id")
    .argument('[action]', 'see below', oneOf(Object.keys(ACTIONS) as JobAction[]))
    .argument('[n]', 'the new priority, which may be negative or a fraction', parseNumber)
    .addOption(delayOption())
    .addOption(atOption())
    .addOption(jsonOption())
    .addOption(urlOption())
    .addHelpText('after', actions(ACTIONS))
    .addHelpText(
      'after',
      examples(
        'job $ID',
        'job $ID explain',
        'job $ID priority 99',
        'job $ID priority -1',
        'job $ID reschedule --delay 1h',
      ),
    )
    .action(
      async (
        id: string,
        action: JobAction | undefined,
        priority: number | undefined,
        flags: ListingFlags & TimeFlags,
        command: Command,
      ) => {
        if (action === 'priority' && priority === undefined)
          command.error('priority needs a number: fairturn job ID priority 20');
        if (action !== 'priority' && priority !== undefined) command.error(`${action} takes no number.`);
        if (action !== 'reschedule')
          refuseFlags(command, ['delay', 'at'], 'goes with the action reschedule.');
        else if (flags.delay === undefined && !flags.at)
          command.error('reschedule needs --delay or --at: fairturn job ID reschedule --delay 1h');
        await (await import('./run.ts')).operateJob(id, action, { ...flags, priority: priority ?? 0 });
      },
    );
}
