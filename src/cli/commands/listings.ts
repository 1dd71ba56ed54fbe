import type { Command } from 'commander';
import { examples, jsonOption, type ListingFlags, urlOption } from '../flags.ts';

type List = (flags: ListingFlags) => Promise<void>;

function registerListing(
  program: Command,
  name: string,
  description: string,
  load: () => Promise<List>,
): void {
  program
    .command(name)
    .description(description)
    .addOption(jsonOption())
    .addOption(urlOption())
    .addHelpText('after', examples(name, `${name} --json --url redis://127.0.0.1:6379`))
    .action(async (flags: ListingFlags) => (await load())(flags));
}

export function registerQueues(program: Command): void {
  const load = async (): Promise<List> => (await import('../operate/queues.ts')).listQueues;
  registerListing(program, 'queues', 'list the queues, with their depth and latency', load);
}

export function registerWorkers(program: Command): void {
  const load = async (): Promise<List> => (await import('../operate/workers.ts')).listWorkers;
  registerListing(program, 'workers', "list the live workers, Sidekiq's too", load);
}

export function registerSchedules(program: Command): void {
  const load = async (): Promise<List> => (await import('../operate/schedules.ts')).listSchedules;
  registerListing(program, 'schedules', 'list the recurring jobs and their next runs', load);
}
