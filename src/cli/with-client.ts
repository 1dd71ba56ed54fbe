import type { Client } from '../client/client.ts';
import type { ConnectOptions } from '../client/connect.ts';
import type { Logger } from '../support/logger.ts';
import type { StoreFlags } from './flags.ts';
import { printError, printWarning } from './output.ts';

/** Someone is waiting at a prompt, so a store that is down is reported sooner than in a program. */
const ONE_OFF_TIMEOUT = '4s';

const logger: Logger = {
  debug: () => {},
  info: () => {},
  warn: (_, message) => printWarning(message),
  error: (_, message) => printError(message),
};

/** Runs `use` with a client on the store that the flags name, and closes it however `use` ends. */
export async function withClient<T>(
  { url }: StoreFlags,
  use: (client: Client) => Promise<T>,
  options: ConnectOptions = {},
): Promise<T> {
  const { connect } = await import('../client/connect.ts');
  const client = await connect({ url, timeout: ONE_OFF_TIMEOUT, logger, ...options });
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}
