import { meets, type Need } from '../../job/needs.ts';
import type { NewJob } from '../../job/new-job.ts';
import { invalidOption } from '../../support/options.ts';
import type { StoredSettings } from '../inspection.ts';
import { type AddResult, addInSteps, holderIn, type Transactions } from '../store.ts';
import { encodeBatch, goesAlone, inBatches } from './batches.ts';
import { encodeEffects } from './moves.ts';
import { spelledOut } from './schema.ts';
import type { Server } from './server.ts';
import type { Target } from './target.ts';
import { encodeCell, requestText } from './wire.ts';

interface Numbered {
  readonly job: NewJob;
  readonly dueAtMs: number | undefined;
  readonly index: number;
}

type BatchResult =
  | null
  | Extract<AddResult, { kind: 'duplicate' | 'taken' }>
  | { readonly kind: 'locked' }
  | { readonly kind: 'refused'; readonly settings: StoredSettings };

function batchesOf(jobs: readonly NewJob[]): Numbered[][] {
  return inBatches(jobs.map((job, index) => ({ job, dueAtMs: job.dueAtMs, index })));
}

/** What a queue must offer to take all of some jobs. */
function greaterNeed(need: Need | undefined, { needs }: NewJob): Need | undefined {
  return need === 'turns' ? need : (needs ?? need);
}

function encodeNewBatch(batch: readonly Numbered[]): object {
  const { job } = batch[0] as Numbered;
  const encoded = encodeBatch(batch);
  let needs: Need | undefined;
  for (const [index, fields] of encoded.jobs.entries()) {
    const each = (batch[index] as Numbered).job;
    fields.needs = each.needs;
    needs = greaterNeed(needs, each);
  }
  return {
    ...encoded,
    needs,
    isAlone: goesAlone(job) || undefined,
    unless: job.unless && encodeCell(job.unless),
    effects: encodeEffects(job.effects),
  };
}

/** The server stops only after a job that goes alone, so the batches that it answers hold the first jobs. */
function resultsOf(
  batches: readonly Numbered[][],
  answers: readonly BatchResult[],
  giveUpAtMs = 0,
): AddResult[] {
  const results: AddResult[] = [];
  for (const [at, answer] of answers.entries()) {
    for (const { job, index } of batches[at] as Numbered[]) {
      if (answer?.kind === 'refused')
        results[index] = meets(answer.settings, job.needs) ? undefined : { kind: 'refused' };
      else results[index] = answer?.kind === 'locked' ? { ...answer, giveUpAtMs } : (answer ?? undefined);
    }
  }
  return results;
}

export function addJobs(server: Server, jobs: readonly NewJob[], oneList = false): Promise<AddResult[]> {
  const giveUpAtMs = performance.now() + server.options.timeoutMs;
  const heldUp = new Set<string | undefined>();
  const isHeldUp = ({ barrier }: NewJob): boolean => barrier !== undefined && heldUp.has(barrier);
  return addInSteps(jobs, async (some) => {
    const end = some.findIndex(isHeldUp);
    if (end === 0) return [{ kind: 'locked', giveUpAtMs }];
    const batches = batchesOf(end < 0 ? some : some.slice(0, end));
    const answers = await server.writeOnce<BatchResult[]>('add', { batches: batches.map(encodeNewBatch) });
    const results = resultsOf(batches, answers, giveUpAtMs);
    // The server stops at a job that is locked.
    if (oneList && results.at(-1)?.kind === 'locked') heldUp.add(some[results.length - 1]?.barrier);
    return results;
  });
}

/** The application's session has its own search path and type parsers, so this names the schema, and sends and reads text. */
export function postgresTransactions({ schema }: Target): Transactions {
  const statement = `SELECT ${spelledOut(schema)}.stage($1::text) AS reply`;
  return {
    async add(transaction, jobs, demanding) {
      const demands = new Map<string, Need | undefined>();
      for (const job of demanding) demands.set(job.queue, greaterNeed(demands.get(job.queue), job));
      const batches = batchesOf(jobs);
      const request = { demands: Object.fromEntries(demands), batches: batches.map(encodeNewBatch) };
      const answered = await transaction.query(statement, [requestText(request)]);
      const reply = (answered?.rows?.[0] as { reply?: unknown } | undefined)?.reply;
      if (typeof reply !== 'string')
        throw invalidOption(
          'enqueue',
          "the transaction's query must resolve to { rows }, with an object for each row. The statement has run, so roll back.",
        );
      const answers: BatchResult[] | null = JSON.parse(reply);
      return answers ? resultsOf(batches, answers).map(holderIn) : undefined;
    },
  };
}
