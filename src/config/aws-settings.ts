// The `aws` map of shoryuken.yml, which holds options for Ruby's SDK.
import * as z from 'zod';
import { sqsClientFor } from '../store/sqs/client.ts';
import { invalidOption, rule, text } from '../support/options.ts';
import type { FormatContext } from './fairturn-file.ts';
import { asText, section } from './values.ts';

const RUBY_ONLY = [
  'account_id',
  'sns_endpoint',
  'receive_message',
  'verify_checksums',
  'log_level',
  'logger',
  'retry_limit',
  'retry_mode',
  'max_attempts',
  'http_open_timeout',
  'http_read_timeout',
  'http_idle_timeout',
  'http_wire_trace',
];

/** YAML takes an emulator's made-up key for a number. */
const credential = z.preprocess(asText, text(4096, 0)).optional();

export const awsSection = section(
  {
    ...Object.fromEntries(RUBY_ONLY.map((key) => [key, z.unknown().optional()])),
    region: rule<string>(
      'a region, such as us-east-1',
      (value) => typeof value === 'string' && /^[\w-]+$/.test(value),
    ).optional(),
    endpoint: z
      .url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })
      .optional(),
    access_key_id: credential,
    secret_access_key: credential,
    session_token: credential,
    profile: credential,
  },
  { aliases: { sqs_endpoint: 'endpoint' } },
).transform((aws) => ({ ...aws, ignored: RUBY_ONLY.filter((key) => key in aws) }));

type Aws = z.output<typeof awsSection> | undefined;

export function sqsUrl(aws: Aws, { variables }: FormatContext): string {
  const { FAIRTURN_URL = '', AWS_REGION, AWS_DEFAULT_REGION } = variables;
  if (!aws?.region && !aws?.endpoint && /^sqs:/i.test(FAIRTURN_URL)) return FAIRTURN_URL;
  // With none, the SDK looks for the region in its own files.
  const region = aws?.region ?? (AWS_REGION || AWS_DEFAULT_REGION || '');
  return `sqs://${region.toLowerCase()}${aws?.endpoint ? `?endpoint=${encodeURIComponent(aws.endpoint)}` : ''}`;
}

/** A client with the file's credentials. Where it has none, the store makes its own, with the SDK's usual chain. */
export async function sqsClientOf(aws: Aws, url: string, file: string): Promise<object | undefined> {
  const {
    access_key_id: accessKeyId,
    secret_access_key: secretAccessKey,
    session_token: sessionToken,
    profile,
  } = aws ?? {};
  if (!accessKeyId !== !secretAccessKey)
    throw invalidOption(file, 'aws needs both access_key_id and secret_access_key, or neither.');
  const credentials =
    accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
  if (!(credentials || profile) || !/^sqs:/i.test(url)) return undefined;
  return sqsClientFor(url, { credentials, profile });
}
