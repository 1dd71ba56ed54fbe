import { appendFileSync } from 'node:fs';

export const settings = JSON.parse(process.argv[2]);

/** Written at once, so that a kill loses no note. */
export function note(what, fields = {}) {
  appendFileSync(settings.journal, `${JSON.stringify({ what, atMs: Date.now(), ...fields })}\n`);
}

const line = (_fields, message) => note('log', { message });
export const logger = { debug() {}, info: line, warn: line, error: line };
