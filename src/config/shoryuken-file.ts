import { name } from '../job/enqueue-options.ts';
import { awsSection, sqsClientOf, sqsUrl } from './aws-settings.ts';
import { settingsFor } from './environments.ts';
import { type FormatContext, fairturnAliases, type Interpretation } from './fairturn-file.ts';
import { ownModules, rubyKeys, rubyQueues, withRepeatsAdded } from './ruby-settings.ts';
import { defined, named, section } from './values.ts';
import { workerAliases } from './worker-settings.ts';

const DEFAULT_CONCURRENCY = 25;
const DEFAULT_TIMEOUT = '8s';

const group = section(
  {
    queues: rubyQueues.refine((queues) => queues.length > 0, 'must list at least one queue'),
    concurrency: rubyKeys.concurrency,
    delay: rubyKeys.delay,
    polling_strategy: rubyKeys.polling_strategy,
  },
  { aliases: workerAliases },
);

const shape = { ...rubyKeys, groups: named(name, group).optional(), aws: awsSection.optional() };
const rubyOnly = ['pidfile', 'logfile', 'daemon', 'rails', 'cache_visibility_timeout'];

export function interpretShoryuken(data: unknown, context: FormatContext): Interpretation {
  const { groups, aws, verbose, ...rest } = {
    ...settingsFor(data, { shape, aliases: fairturnAliases, rubyOnly }, context),
    ...context.overrides,
  };
  if (aws?.ignored.length)
    context.warn(`${context.file}: ignoring what only Ruby uses in aws: ${aws.ignored.join(', ')}.`);
  const url = rest.url ?? sqsUrl(aws, context);
  const settings = {
    timeout: DEFAULT_TIMEOUT,
    ...rest,
    url,
    require: ownModules(rest.require, context),
  } as const;

  // The top level's queues form the group named default. Its strategy is not passed down to the others.
  const { queues = [], concurrency = DEFAULT_CONCURRENCY, delay, polling_strategy } = rest;
  const all = new Map(groups);
  if (queues.length > 0 || all.size === 0) {
    const listed = context.overrides.queues ? undefined : all.get('default');
    all.set('default', { polling_strategy, ...listed, queues: [...queues, ...(listed?.queues ?? [])] });
  }
  const workers = [...all].map(([name, own]) => ({
    ...(all.size > 1 && { name }),
    ...defined({ concurrency, delay }),
    ...defined({ ...own, queues: own.queues.length > 0 ? withRepeatsAdded(own.queues) : undefined }),
  }));
  return { settings, workers, verbose, sqs: () => sqsClientOf(aws, url, context.file) };
}
