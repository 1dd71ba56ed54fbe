import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { readConfig } from '../../src/config/config.ts';
import { scratchFolder } from '../support/scratch.ts';

/** A new folder with these files, by relative path. */
export function folderWith(files) {
  const folder = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** Reads a config file, with no environment variables but those given. Strategies come back as their names. */
export async function read(name, content, source = {}) {
  const folder = folderWith({ [name]: content });
  const config = await readConfig({ file: join(folder, name), variables: {}, ...source });
  return {
    ...config,
    modules: config.modules.map(({ value }) => value),
    warnings: config.warnings.map((warning) => warning.replace(`${folder}/`, '')),
    workers: config.workers.map(({ options: { strategy, ...options }, ...worker }) => ({
      ...worker,
      ...options,
      ...(strategy && { strategy: strategy.name }),
    })),
  };
}

/** The message with which a file is refused, from the file's name on. */
export async function refusal(name, content, source = {}) {
  const error = await read(name, content, source).then(
    (config) => expect.unreachable(`It was read as ${JSON.stringify(config)}`),
    (thrown) => thrown,
  );
  expect(error).toMatchObject({ name: 'FairturnError', code: 'INVALID_OPTION' });
  return error.message.replace(/^\/\S*\//, '');
}
