import type { ConfigFormat } from '../../../config/config.ts';
import type { Duration } from '../../../support/duration.ts';
import type { StoreFlags } from '../../flags.ts';

export interface WorkFlags extends StoreFlags {
  require?: string[];
  config?: string;
  configFormat?: ConfigFormat;
  environment?: string;
  queue?: string[];
  concurrency?: number;
  timeout?: Duration;
  strategy?: string;
  delay?: Duration;
  untilEmpty?: boolean;
  logLevel?: 'debug' | 'info' | 'warn' | 'error';
  metricsPort?: number;
  metricsHost?: string;
  processes?: number;
  maxMemory?: number;
  killAfter?: Duration;
  /** Set by the supervisor, for the workers that it starts. */
  supervised?: boolean;
  watch?: boolean;
}
