// Reads what `call_outlook` in sql/calls/outlook.sql gives.
import { type Limits, limitsOfTenant } from '../../scheduling/limits.ts';
import { type Line, type Outlook, type Spendings, UNLIMITED } from '../../scheduling/outlook.ts';
import type { StoredSettings } from '../inspection.ts';
import { type SentStopTimes, stopTimesOf } from './queues.ts';
import type { Nullable } from './wire.ts';

type LoneJob = Pick<Line, 'ahead' | 'costs' | 'standsFor'>;

interface TenantsLine extends LoneJob, SentStopTimes, Nullable<Spendings>, Pick<Line, 'running' | 'equals'> {
  readonly tenant: string;
  readonly own: Limits;
}

export interface SentOutlook extends Nullable<Spendings> {
  readonly settings: StoredSettings;
  readonly lines: readonly (LoneJob | TenantsLine)[] | null;
  readonly isMinimum: boolean;
}

function spendingsOf({ rate, budget }: Nullable<Spendings>): Spendings {
  return { rate: rate ?? undefined, budget: budget ?? undefined };
}

function lineOf(line: LoneJob | TenantsLine, settings: StoredSettings): Line {
  if (!('tenant' in line)) return { ...UNLIMITED, ...line };
  const { own, tenant, rate, budget, ...rest } = line;
  return {
    ...rest,
    ...stopTimesOf(line),
    ...spendingsOf({ rate, budget }),
    tenant: JSON.parse(tenant),
    limits: limitsOfTenant(own, settings),
  };
}

export function outlookOf(sent: SentOutlook): Outlook {
  const [own, ...others] = (sent.lines ?? []).map((line) => lineOf(line, sent.settings));
  return { ...spendingsOf(sent), ...(own && { lines: [own, ...others], isMinimum: sent.isMinimum }) };
}
