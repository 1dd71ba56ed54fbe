// Creates a step's children, a batch at a time. Each batch moves the step's head on in the same commit, so whichever run
// goes on with it makes each child exactly once.
import { revived } from '../job/destination.ts';
import type { Child, Effect } from '../job/effect.ts';
import { isLive } from '../job/info.ts';
import { outcomeKey, positionOf, STEP_SPAN } from '../job/lineage.ts';
import type { NewJob } from '../job/new-job.ts';
import type { ChildrenHead } from '../job/steps.ts';
import type { Commit } from '../store/commit.ts';
import { pagesOfChildren } from '../store/journals.ts';
import { collected, endOfBatch } from '../support/batches.ts';
import type { Clock } from '../support/clock.ts';
import { foundPages } from './found.ts';
import { type Journal, type ReadStep, spanOf } from './journal.ts';

type ChildrenStep = ReadStep<ChildrenHead>;

/** Builds and checks the children with these indexes, and has `store` store them. */
export type Make = (
  indexes: readonly number[],
  store: (jobs: readonly NewJob[]) => Promise<void>,
) => Promise<void>;

/** Small enough that other calls to the store hardly wait for one. */
const BATCH = { jobs: 250, bytes: 1024 * 1024 };

export class FanOut {
  step: ChildrenStep;
  readonly #journal: Journal;
  readonly #make: Make;

  constructor(journal: Journal, step: ChildrenStep, make: Make) {
    this.#journal = journal;
    this.step = step;
    this.#make = make;
  }

  /** Creates the children that no earlier run has. */
  async create(): Promise<void> {
    const { made, total } = this.step.head;
    const indexes = Array.from({ length: total - made }, (_, offset) => made + offset);
    await this.#add(indexes, (next) => ({ made: next }));
  }

  /** Runs each failed child once more. The head says how far that has got, since one may fail again at once. */
  async rerun(clock: Clock): Promise<void> {
    const { number, head } = this.step;
    const failed = await this.#failedIn(spanOf(number, head.rerun));
    for (let from = 0; from < failed.length; from += BATCH.jobs) {
      const page = failed.slice(from, from + BATCH.jobs);
      await this.#revive(page, clock);
      await this.#move({ rerun: ((page.at(-1) as Child).position % STEP_SPAN) + 1 });
    }
    await this.#move({ rerun: undefined, sealed: undefined });
  }

  async #revive(children: readonly Child[], clock: Clock): Promise<void> {
    const journal = this.#journal;
    const gone = new Set<string>();
    /** Gives those that changed between the reading and the commit. */
    const look = async (some: readonly Child[], mayRevive: boolean): Promise<Child[]> => {
      const missed: Child[] = [];
      for await (const page of foundPages(journal.store, some)) {
        const plans: (readonly [Child, Commit])[] = [];
        for (const { item: child, entry, job } of page) {
          if (job && isLive(entry.state))
            plans.push([child, { effects: [{ kind: 'reopen', journal: journal.id, ...child }] }]);
          else if (!job || entry.state !== 'dead') gone.add(child.id);
          else if (mayRevive)
            plans.push([child, { move: { entry, destination: revived(job, clock.now()) } }]);
        }
        const made = await journal.commit(
          plans.map(([child, { move, effects = [] }]) => ({
            move,
            effects: [...effects, this.#forgetting([child])],
          })),
        );
        missed.push(...plans.flatMap(([child], index) => (made[index] ? [] : child)));
      }
      return missed;
    };
    const missed = await journal.patiently(() => look(children, true));
    // Someone has retried or deleted those. One that is dead again has had its run.
    await journal.patiently(() => look(missed, false));
    if (gone.size === 0) return;
    // Someone may have retried one of those, which has since completed.
    const failed = await this.#failedIn([
      (children[0] as Child).position,
      (children.at(-1) as Child).position + 1,
    ]);
    const indexes = failed.filter(({ id }) => gone.has(id)).map(({ position }) => position % STEP_SPAN);
    await this.#add(indexes, (next) => ({ rerun: next }));
  }

  /** For children that are to run again, so that each can fail for a new reason. */
  #forgetting(children: readonly Child[]): Effect {
    const keys = children.map(({ position }) => outcomeKey(position, true));
    return { kind: 'forget', journal: this.#journal.id, keys };
  }

  #failedIn(span: readonly [number, number]): Promise<Child[]> {
    const journal = this.#journal;
    return journal.patiently(() => collected(pagesOfChildren(journal.store, journal.id, 'failed', span)));
  }

  /** `progress` is given the index after a batch's last. */
  async #add(indexes: readonly number[], progress: (next: number) => Partial<ChildrenHead>): Promise<void> {
    await this.#make(indexes, async (jobs) => {
      for (let from = 0, end = 0; from < jobs.length; from = end) {
        end = endOfBatch(jobs, from, BATCH, ({ payload }) => payload.length);
        const batch = jobs.slice(from, end);
        const children = batch.map(({ id }, offset) => ({
          id,
          position: positionOf(this.step.number, indexes[from + offset] as number),
        }));
        await this.#move(progress((indexes[end - 1] as number) + 1), [
          { kind: 'enlist', journal: this.#journal.id, children },
          ...(this.step.head.rerun === undefined ? [] : [this.#forgetting(children)]),
          ...batch.map((job): Effect => ({ kind: 'add', job, dueAtMs: job.dueAtMs })),
        ]);
      }
    });
  }

  async #move(change: Partial<ChildrenHead>, effects?: readonly Effect[]): Promise<void> {
    this.step = await this.#journal.write(
      { ...this.step, head: { ...this.step.head, ...change } },
      { effects },
    );
  }
}
