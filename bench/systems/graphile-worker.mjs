import { Logger, makeWorkerUtils, run } from 'graphile-worker';

const logger = new Logger(() => (level, message) => level === 'error' && console.error(message));

/** It runs the lowest priority first. Its local queue, which fetches ahead, is off by default. */
export async function open({ url: connectionString }) {
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  return {
    add: ({ input, priority }) => utils.addJob('bench', input, { priority: -priority }),
    addMany: (items) =>
      utils.addJobs(
        items.map(({ input, priority }) => ({ identifier: 'bench', payload: input, priority: -priority })),
      ),
    async work({ concurrency, handler }) {
      const taskList = { bench: (input) => handler(input) };
      const runner = await run({
        connectionString,
        logger,
        concurrency,
        taskList,
        noHandleSignals: true,
        parsedCronItems: [],
      });
      return () => runner.stop();
    },
    close: () => utils.release(),
  };
}
