import { type Command, Option } from 'commander';
import { collect, examples, parseCount, parseDurationFlag, parsePort, urlOption } from '../../flags.ts';
import type { WorkFlags } from './flags.ts';

export function registerWork(program: Command): void {
  program
    .command('work')
    .description('run jobs')
    .option(
      '-r, --require <module>',
      'a JavaScript or TypeScript module that exports jobs (may repeat)',
      collect,
    )
    .option(
      '-C, --config <file>',
      'fairturn.yml, sidekiq.yml or shoryuken.yml (default: ./fairturn.yml, if any)',
    )
    .addOption(
      new Option('--config-format <format>', "the file's format, where its name doesn't say").choices([
        'fairturn',
        'sidekiq',
        'shoryuken',
      ]),
    )
    .option('-e, --environment <name>', "the file's section to apply (default: $APP_ENV, else $NODE_ENV)")
    .option('-q, --queue <name[,weight]>', "a queue to serve (may repeat; default: the jobs' own)", collect)
    .option('-c, --concurrency <n>', 'how many jobs run at once (default: 10)', parseCount)
    .option(
      '-t, --timeout <seconds>',
      'how long a stop waits for running jobs (default: 25)',
      parseDurationFlag,
    )
    .option(
      '--strategy <name-or-module>',
      'WeightedRoundRobin (default), StrictPriority, FairShare or a path',
    )
    .option('--delay <seconds>', 'how long an empty queue is left alone (default: 0)', parseDurationFlag)
    .option('--until-empty', 'stop when nothing is waiting or running')
    .addOption(urlOption())
    .addOption(
      new Option('--log-level <level>', 'the least that is logged (default: info)').choices([
        'debug',
        'info',
        'warn',
        'error',
      ]),
    )
    .option('--metrics-port <port>', "serve Prometheus's /metrics, with /health and /live", parsePort)
    .option('--metrics-host <host>', 'the address for those (default: 127.0.0.1)')
    .option('--processes <n>', 'run this many workers, under a supervisor that replaces them', parseCount)
    .option('--max-memory <mb>', 'replace a worker that grows past this many megabytes', parseCount)
    .option(
      '--kill-after <seconds>',
      'kill a worker whose handler outlives its timeout or a cancel by this long (default: 30)',
      parseDurationFlag,
    )
    .addOption(new Option('--supervised').hideHelp())
    .option('--watch', 'restart when the code or the config file changes')
    .addHelpText(
      'after',
      '\nFlags win over the file. TERM and INT stop gracefully, a second one stops at once, and TSTP takes no more jobs.\n' +
        examples(
          'work -r jobs.ts',
          'work -r jobs.ts -q critical,3 -q default -c 25',
          'work -r jobs.ts -C config/sidekiq.yml -e production',
          'work -C fairturn.yml --metrics-port 9394',
          'work -r jobs.ts --processes 4 --max-memory 512',
        ),
    )
    .action(async (flags: WorkFlags) => {
      if (flags.watch) await (await import('./watch.ts')).watchWorkers(flags);
      else if (flags.supervised) await (await import('./supervised/run.ts')).runSupervised(flags);
      else await (await import('./run.ts')).runWorkers(flags);
    });
}
