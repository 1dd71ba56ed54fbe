import type { Command } from 'commander';
import { examples, parsePort, type StoreFlags, urlOption } from '../flags.ts';

export interface WebFlags extends StoreFlags {
  host?: string;
  port?: number;
  token?: string;
  readOnly?: boolean;
}

export function registerWeb(program: Command): void {
  program
    .command('web')
    .summary('serve the dashboard')
    .description('Serve the dashboard, until Ctrl-C.')
    .addOption(urlOption())
    .option('--host <address>', 'where to listen (default: 127.0.0.1); any but loopback needs a token')
    .option('--port <n>', 'the port (default: 7420); 0 takes any free one', parsePort)
    .option('--token <secret>', 'the password to sign in with (default: $FAIRTURN_WEB_TOKEN)')
    .option('--read-only', 'show everything and change nothing')
    .addHelpText('after', examples('web', 'web --url redis://127.0.0.1:6379 --port 8080 --read-only'))
    .action(async (flags: WebFlags) => (await import('../web/serve.ts')).serve(flags));
}
