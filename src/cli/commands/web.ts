import type { Command } from 'commander';

export function registerWeb(program: Command): void {
  program.command('web').description('open the dashboard');
}
