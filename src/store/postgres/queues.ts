import { type StopTimes, type Stops, stopsAt } from '../../scheduling/limits.ts';
import { collected, inPages } from '../../support/batches.ts';
import { headOf, type Queues, type QueueState, type StoredSettings } from '../inspection.ts';
import { CALL_LIMITS, QUEUES_A_CALL } from '../limits.ts';
import { ACTIVITY } from '../session.ts';
import type { Server } from './server.ts';
import type { Time } from './wire.ts';

export type SentStopTimes = Readonly<Record<keyof StopTimes, Time>>;

interface SentState extends SentStopTimes {
  readonly name: string;
  readonly settings: StoredSettings;
  readonly waiting: number;
  readonly running: number;
  readonly head: string | null;
  readonly holdsAllTenants: boolean;
  readonly rateFreeInMs: number | null;
  readonly budgetFreeInMs: number | null;
}

export function stopTimesOf({ pausedUntilMs, heldUntilMs }: SentStopTimes): StopTimes {
  return { pausedUntilMs: Number(pausedUntilMs), heldUntilMs: Number(heldUntilMs) };
}

export function stopsOf(times: SentStopTimes, nowMs: number): Stops {
  return stopsAt(stopTimesOf(times), nowMs);
}

export function queueStates(server: Server, names: readonly string[]): Promise<QueueState[]> {
  const ask = async (queues: readonly string[]): Promise<QueueState[]> => {
    const { nowMs, states } = await server.read<{ nowMs: number; states: SentState[] }>('queue_states', {
      queues,
    });
    return states.map(({ pausedUntilMs, heldUntilMs, head, rateFreeInMs, budgetFreeInMs, ...state }) => ({
      ...state,
      ...stopsOf({ pausedUntilMs, heldUntilMs }, nowMs),
      head: head === null ? undefined : headOf(head),
      rateFreeInMs: rateFreeInMs ?? undefined,
      budgetFreeInMs: budgetFreeInMs ?? undefined,
    }));
  };
  return collected(inPages(names, QUEUES_A_CALL, ask));
}

export async function putInOrder(server: Server, queue: string): Promise<void> {
  while (!(await server.write<boolean>('rerank', { queue })));
}

export function postgresQueues(server: Server): Queues {
  return {
    async names() {
      const names: string[] = [];
      for (let count = CALL_LIMITS.jobs as number; count === CALL_LIMITS.jobs; ) {
        const page = await server.read<string[]>('queue_names', { after: names.at(-1) ?? '' });
        names.push(...page);
        count = page.length;
      }
      return names;
    },

    states: (names) => queueStates(server, names),

    async configure(queue, change) {
      const needsReview = await server.writeOnce<boolean>('configure', { queue, change });
      if (change.rate === null || change.budget === null)
        while (!(await server.write<boolean>('forget_windows', { queue })));
      await putInOrder(server, queue);
      for (let after: string | null = needsReview ? '' : null; after !== null; )
        after = await server.write<string | null>('review', { queue, after });
    },

    async pause(queue, forMs) {
      await server.writeOnce('pause', { queue, forMs: String(forMs) });
    },

    activity: (queue) => server.read('activity', { queue, ...ACTIVITY }),
  };
}
