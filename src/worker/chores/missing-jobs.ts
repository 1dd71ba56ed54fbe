// A job can vanish without its ending's effects: Ruby runs it, someone deletes it by hand, or the dead set is trimmed. One
// that is missing from two looks five minutes apart is taken to have ended, so that nothing waits for it for ever.
import { exists, foundPages } from '../../flow/found.ts';
import type { Cell, Effect } from '../../job/effect.ts';
import { cellOf, errand } from '../../job/errand.ts';
import { failureReport } from '../../job/lineage.ts';
import { type Journals, pagesOfChildren, pagesOfJournals } from '../../store/journals.ts';
import type { Upkeep } from '../../store/session.ts';
import { count } from '../../support/describe.ts';
import type { Logger } from '../../support/logger.ts';

const APART_MS = 5 * 60_000;
/** Since when each job has been missing. It is in the store, so that a restart doesn't lose it. */
const MISSING: Cell = { group: 'missing', key: 'jobs', expires: true };
const REMEMBER_MS = 86_400_000;
const MOST_REMEMBERED = 10_000;
/** From this many sequences and flows on, one worker looks for all. */
const MANY = 100;
const ENDINGS = ['cancel', 'delete', 'close'] as const;

interface Missing {
  readonly id: string;
  readonly role: keyof typeof WARNINGS;
  /** What its ending would have done. */
  readonly effect: Effect;
}

const WARNINGS = {
  first: (jobs: string) =>
    `Passed over ${jobs} at the front of a sequence. Jobs in a sequence need fairturn workers.`,
  child: (jobs: string) =>
    `Counted ${jobs} as failed, so that each one's parent goes on. Children need fairturn workers.`,
  // Trimming is no fault.
  parent: undefined,
};

export class MissingJobs {
  readonly #upkeep: Upkeep;
  readonly #journals: Journals;
  readonly #logger: Logger;
  #lookedAtMs = -Infinity;

  constructor(upkeep: Upkeep, journals: Journals, logger: Logger) {
    this.#upkeep = upkeep;
    this.#journals = journals;
    this.#logger = logger;
  }

  /** Does no I/O but once in five minutes. */
  async look(nowMs: number): Promise<void> {
    if (Math.abs(nowMs - this.#lookedAtMs) < APART_MS) return;
    const watched = (await this.#upkeep.firsts('')).length + (await this.#journals.ids('')).length;
    if (watched > 0 && (watched < MANY || (await this.#upkeep.lead('missing', APART_MS)))) {
      const missing: Missing[] = [];
      for await (const job of this.#missing()) if (missing.push(job) === MOST_REMEMBERED) break;
      await this.#settle(missing, nowMs);
    }
    this.#lookedAtMs = nowMs;
  }

  async *#missing(): AsyncIterable<Missing> {
    yield* this.#missingFirsts();
    for await (const ids of pagesOfJournals(this.#journals)) {
      yield* this.#missingParents(ids);
      for (const id of ids) yield* this.#missingChildren(id);
    }
  }

  async *#missingFirsts(): AsyncIterable<Missing> {
    for (let after: string | undefined = ''; after !== undefined; ) {
      const page = await this.#upkeep.firsts(after);
      const areLive = await this.#upkeep.areLive(page.map(({ id }) => id));
      const gone = new Set(page.filter((_, index) => !areLive[index]).map(({ id }) => id));
      // Most of those have ended and left since the page was read.
      for (const first of gone.size > 0 ? await this.#upkeep.firsts(after) : [])
        if (gone.has(first.id)) yield { id: first.id, role: 'first', effect: { kind: 'leave', ...first } };
      after = page.at(-1)?.barrier;
    }
  }

  async *#missingParents(ids: readonly string[]): AsyncIterable<Missing> {
    const journals = this.#journals;
    const ended = (await journals.ended(ids)).map((id) => ({ id }));
    for await (const page of foundPages(journals, ended)) {
      for (const { item } of page.filter((found) => !exists(found.job && found))) {
        const { id } = item;
        // One that ended in the usual way has an errand, until its journal is erased.
        const errands = await journals.cells.read(ENDINGS.map((kind) => cellOf({ kind, id })));
        if (errands.every((value) => value === undefined) && (await journals.steps(id)).length > 0)
          yield { id, role: 'parent', effect: errand('close', id) };
      }
    }
  }

  async *#missingChildren(journal: string): AsyncIterable<Missing> {
    for await (const page of pagesOfChildren(this.#journals, journal, 'pending')) {
      const gone = new Set(await this.#journals.ended(page.map(({ id }) => id)));
      // As with firsts.
      const again =
        gone.size > 0
          ? await this.#journals.children(journal, 'pending', page[0]?.position ?? 0, page.length)
          : [];
      for (const child of again)
        if (gone.has(child.id))
          yield { id: child.id, role: 'child', effect: failureReport({ journal, ...child }, 'missing') };
    }
  }

  async #settle(missing: readonly Missing[], nowMs: number): Promise<void> {
    const [before] = await this.#upkeep.cells.read([MISSING]);
    const since = new Map<string, number>(JSON.parse(before ?? '[]'));
    const sinceMsOf = ({ id }: Missing): number => Math.min(since.get(id) ?? nowMs, nowMs);
    const isGivenUp = (job: Missing): boolean => nowMs - sinceMsOf(job) >= APART_MS;
    const givenUp = missing.filter(isGivenUp);
    const suspects = missing.filter((job) => !isGivenUp(job)).map((job) => [job.id, sinceMsOf(job)]);
    const value = suspects.length > 0 ? JSON.stringify(suspects) : undefined;
    await this.#upkeep.commit([
      ...givenUp.map(({ effect }) => ({ effects: [effect] })),
      ...(value === before
        ? []
        : [{ effects: [{ kind: 'put', cell: MISSING, value, forMs: REMEMBER_MS } as const] }]),
    ]);
    for (const [role, warning] of Object.entries(WARNINGS)) {
      const ids = givenUp.filter((job) => job.role === role).map(({ id }) => id);
      if (warning && ids.length > 0)
        this.#logger.warn({ ids: ids.slice(0, 100) }, warning(count(ids.length, 'missing job')));
    }
  }
}
