import type { Command } from 'commander';
import { examples, urlOption } from '../../flags.ts';
import type { MigrateFlags } from './run.ts';

export function registerMigrate(program: Command): void {
  program
    .command('migrate')
    .description("make or update fairturn's schema in Postgres, ahead of its first use")
    .option('--print', 'print the SQL, and connect to nothing')
    .addOption(urlOption())
    .addHelpText(
      'after',
      examples('migrate --url postgres://owner@db/shop', 'migrate --print > fairturn.sql'),
    )
    .action(async (flags: MigrateFlags) => (await import('./run.ts')).migrate(flags));
}
