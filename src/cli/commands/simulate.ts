import type { Command } from 'commander';
import { collect, examples, jsonOption, urlOption, wholeNumberFrom } from '../flags.ts';
import { print, printJson } from '../output.ts';

interface SimulateFlags {
  strategy?: string[];
  seed?: number;
  json?: boolean;
}

async function run(file: string, { strategy: strategies, seed, json }: SimulateFlags): Promise<void> {
  // Loaded here, so that the other commands start without the YAML and TypeScript loaders.
  const { readScenario } = await import('../../simulation/scenario-file.ts');
  const { simulate } = await import('../../simulation/simulate.ts');
  const { render } = await import('../simulate/render.ts');
  const report = await simulate(await readScenario(file, { seed, strategies }));
  if (json) printJson(report);
  else print(render(report));
}

const SAMPLE = `
The file has a worker's keys, as in fairturn.yml, and a load:
  duration: 5m
  concurrency: 10
  load:
    - { queue: web, per_second: 20, run: 200ms }
    - { queue: bulk, burst: 500, run: [2s, 8s] }`;

export function registerSimulate(program: Command): void {
  program
    .command('simulate')
    .description("try a worker's settings against a load, on a virtual clock")
    .argument('<file>', 'a YAML file')
    .option(
      '--strategy <name>',
      "a strategy or module to try, in place of the file's; repeat it to compare",
      collect,
    )
    .option(
      '--seed <number>',
      "for the random arrivals and run times (default: the file's, else 1)",
      wholeNumberFrom(0),
    )
    .addOption(jsonOption())
    // Every command takes it, so that a wrapper script may always pass it. No store is opened.
    .addOption(urlOption().hideHelp())
    .addHelpText('after', SAMPLE)
    .addHelpText(
      'after',
      examples('simulate load.yml', 'simulate load.yml --strategy StrictPriority --strategy FairShare'),
    )
    .action(run);
}
