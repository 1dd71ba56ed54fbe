import { expect } from 'vitest';
import { withChange } from './gate.ts';
import { Model } from './model.ts';

/** No whole number of these is a whole number of minutes, so rounding never decides between two aged ranks. */
const TICK_MS = 7001;
const LONGEST_WINDOW_TICKS = 12;

/** Windows are whole ticks, so that time often stops on the very edge of one. */
export const allowance = (max, ticks) => ({ max, per: `${ticks * TICK_MS}ms` });

const pick = (jobs, index) => jobs[index % jobs.length];
const pausing = (handle, ms) =>
  ms === 0 ? handle.resume() : handle.pause(ms < Infinity ? { for: `${ms}ms` } : {});
const refusalAsFalse = (call) =>
  call.then(
    (result) => result ?? true,
    (error) => (['QUEUE_NOT_DYNAMIC', 'INVALID_OPTION'].includes(error.code) ? false : Promise.reject(error)),
  );

/** Takes each step on the model and on each store, and compares them. A step's `kind` names its method. */
export class Trial {
  #model;
  #clock;
  #onAll;
  #serial = 0;

  constructor({ clock, onAll }) {
    this.#model = new Model(clock);
    this.#clock = clock;
    this.#onAll = onAll;
  }

  async play(steps) {
    for (const step of steps) {
      await this[step.kind](step);
      await this.#compare();
    }
  }

  async enqueue({ jobs }) {
    for (const { ticks, ...options } of jobs) {
      const name = `job ${++this.#serial}`;
      const delayMs = this.#delayOf(ticks);
      const accepted = this.#model.accepts(options);
      await this.#expect(accepted, (store) =>
        refusalAsFalse(store.enqueue(name, { ...options, delay: `${delayMs}ms` })),
      );
      if (accepted) this.#model.add({ name, ...options }, delayMs);
    }
  }

  async rescore({ index, priority }) {
    const { waiting, scheduled, settings } = this.#model;
    const job = pick([...waiting, ...scheduled], index);
    if (!job) return;
    const changes = settings.dynamic && priority !== job.priority;
    await this.#expect(changes, (store) => refusalAsFalse(store.job(job.name).setPriority(priority)));
    if (changes) this.#model.setPriority(job, priority);
  }

  async cancel({ index }) {
    const job = pick([...this.#model.waiting, ...this.#model.scheduled], index);
    if (!job) return;
    await this.#expect(true, (store) => store.job(job.name).cancel());
    this.#model.remove(job);
  }

  async revive({ index }) {
    const job = pick([...this.#model.dead, ...this.#model.scheduled], index);
    if (!job) return;
    await this.#expect(true, (store) => store.job(job.name).retry());
    this.#model.add(this.#model.remove(job));
  }

  async take({ slots }) {
    await this.#exchange([], slots);
  }

  /** A job that is done or dead frees its place for the claim in the same call. */
  async finish({ index, outcome, slots }) {
    const job = pick(this.#model.running, index);
    if (!job) return;
    this.#model.remove(job);
    if (outcome === 'died') this.#model.dead.push(job);
    await this.#exchange([{ name: job.name, outcome }], slots);
  }

  async fail({ index, ticks }) {
    const job = pick(this.#model.running, index);
    if (!job) return;
    const delayMs = this.#delayOf(ticks);
    await this.#onAll((store) => store.exchange([{ name: job.name, outcome: 'failed', delayMs }]));
    this.#model.add(this.#model.remove(job), delayMs);
  }

  /** A worker that holds every `stride`th running job stops, and hands back its latest first. */
  async stop({ stride }) {
    const jobs = this.#model.running.filter((_, index) => index % stride === 0).reverse();
    await this.#onAll((store) => store.exchange(jobs.map(({ name }) => ({ name, outcome: 'stopped' }))));
    for (const job of jobs) this.#model.handBack(job);
    await this.#compare();
    if (jobs.length > 0) this.#model.expectInFront(jobs.at(-1));
  }

  /** A job that was claimed doesn't start after all, and what it gives back serves the claim in the same call. */
  async turnAway({ index, outcome, slots }) {
    const job = pick(this.#model.running, index);
    if (!job) return;
    this.#model.refund(job);
    if (outcome === 'expired') this.#model.remove(job);
    else this.#model.handBack(job);
    // Only a store can say where a job that came back stands among other tenants'.
    await this.#exchange([{ name: job.name, outcome }], outcome === 'expired' ? slots : 0);
  }

  async hold({ index, whole, ticks }) {
    const job = pick(this.#model.running, index);
    if (!job) return;
    const tenant = whole || !this.#model.settings.dynamic ? undefined : job.tenant;
    const hold = { tenant, untilMs: this.#clock.now() + ticks * TICK_MS };
    await this.#onAll((store) => store.exchange([{ name: job.name, outcome: 'stopped', hold }]));
    await this.#onAll((store) => store.sweep());
    this.#model.hold(job, hold);
  }

  async wait({ ticks }) {
    await this.#clock.advance(ticks * TICK_MS);
    await this.#onAll((store) => store.sweep());
    await this.#onAll((store) => store.promote());
    this.#model.promote();
  }

  async configure({ change }) {
    await this.#nextMoment();
    await this.#expect(this.#model.configure(change), (store) =>
      refusalAsFalse(store.queue.configure(change)),
    );
    await this.#expect(this.#model.settings, (store) => store.queue.settings());
  }

  async configureTenant({ tenant, change }) {
    await this.#nextMoment();
    const accepted = this.#model.changeTenant(tenant, (gate) => (gate.own = withChange(gate.own, change)));
    await this.#expect(accepted, (store) => refusalAsFalse(store.handleOf(tenant).configure(change)));
    if (accepted)
      await this.#expect(this.#model.gateOf(tenant).own, (store) => store.handleOf(tenant).settings());
  }

  /** Of the queue or a tenant. 0 ticks is a resume. */
  async pause({ tenant, ticks }) {
    const ms = ticks * TICK_MS;
    const accepted = tenant === undefined || this.#model.changeTenant(tenant, (gate) => gate.pause(ms));
    if (tenant === undefined) this.#model.gateOf().pause(ms);
    await this.#expect(accepted, (store) => refusalAsFalse(pausing(store.handleOf(tenant), ms)));
  }

  async inspect({ tenant }) {
    if (!this.#model.settings.dynamic) return;
    await this.#expectStats(tenant);
    const own = this.#model.waiting.filter((job) => job.tenant === tenant).map(({ name }) => name);
    await this.#expect(own, async (store) =>
      (await store.handleOf(tenant).peek({ limit: 1000 })).map((job) => job.input),
    );
  }

  /** Runs every job to its end, under whatever limits and aging are set, and checks that nothing is left. */
  async drain() {
    const model = this.#model;
    const tenants = (test) =>
      [...model.gates]
        .filter(([tenant, gate]) => tenant !== undefined && test(gate))
        .map(([tenant]) => tenant);
    await this.play([
      { kind: 'pause', ticks: 0 },
      ...tenants((gate) => gate.pausedUntil === Infinity).flatMap((tenant) => [
        { kind: 'configure', change: { dynamic: true } },
        { kind: 'pause', tenant, ticks: 1 },
      ]),
      { kind: 'wait', ticks: 100 },
      ...model.dead.map(() => ({ kind: 'revive', index: 0 })),
    ]);
    while (model.waiting.length + model.running.length > 0) {
      const endings = [...model.running].map((job) => ({ name: model.remove(job).name, outcome: 'done' }));
      await this.#exchange(endings, 5);
      if (model.running.length === 0) await this.#clock.advance(LONGEST_WINDOW_TICKS * TICK_MS);
    }
    const change = { concurrency: null, rate: null, budget: null };
    await this.play([
      { kind: 'wait', ticks: LONGEST_WINDOW_TICKS },
      ...tenants((gate) => gate.hasState).flatMap((tenant) => [
        { kind: 'configure', change: { dynamic: true } },
        { kind: 'configureTenant', tenant, change },
      ]),
    ]);
    await this.#expect([], (store) => store.remains.tenantState(LONGEST_WINDOW_TICKS * TICK_MS));
  }

  /** A refund finds its claim by the time, so claims under different limits must not share a millisecond. */
  #nextMoment() {
    return this.#clock.advance(1);
  }

  /** No two are equal, since jobs that are due in the same millisecond may join in any order. */
  #delayOf(ticks) {
    let ms = ticks && ticks * TICK_MS - 1;
    while (this.#model.scheduled.some(({ dueAt }) => ms > 0 && dueAt === this.#clock.now() + ms)) ms--;
    return ms;
  }

  async #exchange(endings, slots) {
    const [sqlite, redis, postgres] = await this.#onAll((store) => store.exchange(endings, slots));
    const expected = this.#model.take(slots, sqlite);
    expect({ sqlite, redis, postgres }).toEqual({ sqlite: expected, redis: expected, postgres: expected });
  }

  async #expect(expected, act) {
    const [sqlite, redis, postgres] = await this.#onAll(act);
    expect({ sqlite, redis, postgres }).toEqual({ sqlite: expected, redis: expected, postgres: expected });
  }

  async #compare() {
    const [sqlite, redis, postgres] = await this.#onAll((store) => store.order());
    expect({ redis, postgres }).toEqual({ redis: sqlite, postgres: sqlite });
    this.#model.expectOrder(sqlite);
    await this.#expectStats();
  }

  async #expectStats(tenant) {
    const model = this.#model;
    const count = (jobs) => jobs.filter((job) => tenant === undefined || job.tenant === tenant).length;
    const expected = {
      waiting: count(model.waiting),
      running: count(model.running),
      ...model.gateOf(tenant).stops,
    };
    await this.#expect(expected, async (store) => {
      const { waiting, running, paused, pausedUntil, heldUntil } = await store.handleOf(tenant).stats();
      return { waiting, running, paused, pausedUntil, heldUntil };
    });
  }
}
