import { awaitedBy, parentIdOf } from '../job/lineage.ts';
import { isJunk } from '../job/payload.ts';
import type { Entry } from '../store/commit.ts';
import type { Core } from './core.ts';
import { commitAll, deletionOf, jobOf } from './entries.ts';

/** Deletes waiting jobs. A parent that resumes because its children are cleared was blocked, and so is spared. */
export class Clearing {
  cleared = 0;
  readonly #core: Core;
  readonly #most: number;
  readonly #parents = new Set<string | undefined>();

  /** Counting the jobs first ends a clear even while producers go on adding. */
  constructor(core: Core, most: number) {
    this.#core = core;
    this.#most = most;
  }

  get isDone(): boolean {
    return this.cleared >= this.#most;
  }

  /** Says how many it spared. */
  async clear(page: readonly Entry[]): Promise<number> {
    const jobs = page.map(jobOf);
    const unspared = page.filter((_, index) => {
      const job = jobs[index];
      return !job || isJunk(job) || !awaitedBy(job) || !this.#parents.has(job.id);
    });
    for (const job of jobs) if (!isJunk(job)) this.#parents.add(parentIdOf(job));
    const commits = unspared
      .slice(0, this.#most - this.cleared)
      .map((entry) => ({ move: { entry, destination: deletionOf(entry) } }));
    this.cleared += (await commitAll(this.#core, commits)).filter(Boolean).length;
    return page.length - unspared.length;
  }
}
