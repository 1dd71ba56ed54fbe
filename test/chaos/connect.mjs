import { connect } from './library.mjs';
import { CALL_TIMEOUT } from './settings.mjs';

export const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** Opening SQLite reads the file, which a frozen process can keep locked. An application would be restarted. */
export async function connectToChaos(url, options = {}, tries = 10) {
  try {
    return await connect({ url, timeout: CALL_TIMEOUT, logger: quiet, ...options });
  } catch (error) {
    if (error.code !== 'STORE_UNAVAILABLE' || tries === 1) throw error;
    return connectToChaos(url, options, tries - 1);
  }
}
