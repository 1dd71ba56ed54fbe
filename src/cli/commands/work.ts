import type { Command } from 'commander';

export function registerWork(program: Command): void {
  program.command('work').description('run jobs');
}
