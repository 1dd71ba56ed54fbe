import type { Command } from 'commander';

export function registerSimulate(program: Command): void {
  program.command('simulate').description("try a worker's settings against a load, on a virtual clock");
}
