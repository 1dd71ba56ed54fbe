// One queue as docs/reference/ordering.md describes it, in arrays and one sort. It shares no code with the stores.
import { expect } from 'vitest';
import { Gate, withChange } from './gate.ts';

const TENANT_LIMITS = ['tenantConcurrency', 'tenantRate', 'tenantBudget'];

const names = (jobs) => jobs.map((job) => job.name);

export class Model {
  settings = { dynamic: false };
  gates = new Map();
  /** In run order. */
  waiting = [];
  running = [];
  scheduled = [];
  dead = [];
  #arrivals = 0;
  #claims = 0;
  /** Whether more than a cap may hold tenants back. */
  #isLined = false;

  constructor(clock) {
    this.clock = clock;
  }

  /** Whether the queue takes a new job with these options. */
  accepts({ priority, tenantWeight }) {
    if (tenantWeight !== undefined) return this.#givesTurns;
    return this.settings.dynamic || priority === 0;
  }

  /** The job becomes due now, or after `delayMs`. */
  add(job, delayMs = 0) {
    if (delayMs > 0) return void this.scheduled.push({ ...job, dueAt: this.clock.now() + delayMs });
    this.waiting.push({
      ...job,
      since: this.clock.now(),
      arrival: ++this.#arrivals,
      unplaced: false,
      returns: 0,
    });
    this.#sort();
  }

  promote() {
    const due = this.scheduled.filter((job) => job.dueAt <= this.clock.now());
    for (const job of due.sort((a, b) => a.dueAt - b.dueAt)) this.add(this.remove(job));
  }

  remove(job) {
    const jobs = [this.waiting, this.running, this.scheduled, this.dead].find((jobs) => jobs.includes(job));
    return jobs.splice(jobs.indexOf(job), 1)[0];
  }

  setPriority(job, priority) {
    job.priority = priority;
    if (!this.waiting.includes(job)) return;
    // Where tenants take turns it takes its tenant's next one, as a new job would.
    if (this.#amongTurns(job)) job.arrival = ++this.#arrivals;
    job.unplaced = !this.#amongTurns(job) && this.#amongUnplaced(job);
    this.#sort();
  }

  handBack(job) {
    this.waiting.unshift(this.remove(job));
    job.returns++;
    job.unplaced = this.#amongTurns(job) || this.#amongUnplaced(job);
    this.#sort();
  }

  /** For a job that was claimed and never started. */
  refund(job) {
    this.gateOf().refund(job);
    if (job.tenant !== undefined) this.gateOf(job.tenant).refund(job);
  }

  /** The job goes back, and holds its queue or its tenant. */
  hold(job, { tenant, untilMs }) {
    this.handBack(job);
    this.gateOf(tenant).hold(untilMs);
    if (tenant === undefined || this.#isLined || !this.gateOf(tenant).hasState) return;
    this.waiting.unshift(this.remove(job));
    this.#setLined(true);
  }

  /** Calls `change` with a tenant's gate. False if the queue refuses that. */
  changeTenant(tenant, change) {
    if (!this.settings.dynamic) return false;
    change(this.gateOf(tenant));
    if (this.gateOf(tenant).hasState) this.#setLined(true);
    return true;
  }

  /** With no tenant, the queue's. */
  gateOf(tenant) {
    const inherited = () => {
      const { tenantConcurrency, tenantRate, tenantBudget } = this.settings;
      const ofTenants = { concurrency: tenantConcurrency, rate: tenantRate, budget: tenantBudget };
      return tenant === undefined ? this.settings : ofTenants;
    };
    if (!this.gates.has(tenant)) this.gates.set(tenant, new Gate(this.clock, inherited));
    return this.gates.get(tenant);
  }

  /**
   * Starts what `slots` free slots would take, and gives the names. Where tenants can be held back, their turns depend
   * on when each was. So there the store's `chosen` jobs are followed, if each is its tenant's next and none outranks it.
   */
  take(slots, chosen) {
    const taken = [];
    const queue = this.gateOf();
    while (taken.length < slots && queue.isOpen(this.running.length)) {
      const startable = this.#startable();
      const mayChoose = this.#givesTurns && (this.#isLined || this.settings.tenantConcurrency);
      const choices = startable.filter(
        (job, at) => at === 0 || (mayChoose && job.priority === startable[0].priority),
      );
      const job =
        choices.find(({ name }) => name === chosen[taken.length]) ??
        choices.find((choice) => !queue.fits('budget', choice)) ??
        choices[0];
      if (!job || !queue.fits('budget', job)) break;
      if (!this.settings.dynamic) job.arrival = ++this.#arrivals;
      job.claim = ++this.#claims;
      queue.spend(job);
      if (this.#isGated(job)) this.gateOf(job.tenant).spend(job);
      this.running.push(this.remove(job));
      taken.push(job);
    }
    return names(taken);
  }

  /** The next job of each tenant, if the tenant may start it. */
  #startable() {
    const isNext = (job) => job === this.waiting.find(({ tenant }) => tenant === job.tenant);
    return this.waiting.filter(isNext).filter((job) => {
      const gate = this.gateOf(job.tenant);
      const running = this.running.filter(({ tenant }) => tenant === job.tenant).length;
      return !this.#isGated(job) || (gate.isOpen(running) && gate.fits('budget', job));
    });
  }

  #isGated({ tenant }) {
    return this.settings.dynamic && tenant !== undefined;
  }

  /** False if the change is refused. */
  configure(change) {
    const before = this.settings;
    const after = withChange(before, change);
    if (!after.dynamic && [...TENANT_LIMITS, 'agingPerMinute'].some((name) => change[name])) return false;

    this.settings = after;
    const differs = (name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]);
    for (const kind of ['rate', 'budget']) if (!after[kind]) this.gateOf().logs[kind] = [];
    if (['dynamic', 'agingPerMinute', 'tenantConcurrency'].some(differs)) this.#rankAfresh();
    if (TENANT_LIMITS.some(differs)) {
      const hasState = [...this.gates].some(([tenant, gate]) => tenant !== undefined && gate.hasState);
      this.#setLined(Boolean(hasState || after.tenantRate || after.tenantBudget));
    }
    return true;
  }

  #setLined(isLined) {
    if (isLined !== this.#isLined) this.#rankAfresh();
    this.#isLined = isLined;
  }

  /** The jobs arrive again in the order in which they stood. */
  #rankAfresh() {
    for (const job of this.waiting) Object.assign(job, { arrival: ++this.#arrivals, unplaced: false });
    this.#sort();
  }

  /**
   * Checks a store's run order. How tenants interleave at one priority is the store's choice, and so is the
   * place among them of a job that came back, so the model then adopts what it was shown.
   */
  expectOrder(order) {
    expect(order.toSorted()).toEqual(names(this.waiting).sort());
    const shown = order.map((name) => this.waiting.find((job) => job.name === name));
    if (this.#givesTurns) {
      const byTenant = (jobs) =>
        jobs
          .filter((job) => !job.unplaced)
          .sort((a, b) => b.priority - a.priority || String(a.tenant).localeCompare(String(b.tenant)));
      expect(shown.map((job) => job.priority)).toEqual(this.waiting.map((job) => job.priority));
      expect(names(byTenant(shown))).toEqual(names(byTenant(this.waiting)));
    } else {
      expect(order).toEqual(names(this.waiting));
    }
    this.waiting = shown;
  }

  /** Checks that a job which was just handed back is ahead of every equal that arrived after it. */
  expectInFront(job) {
    const ahead = this.waiting.slice(0, this.waiting.indexOf(job));
    // One that comes back again while its tenant is on hold goes behind the others that came back.
    const yields =
      job.returns > 1 && this.#isGated(job) && this.gateOf(job.tenant).heldUntil > this.clock.now();
    const equals = ahead.filter(
      (other) => this.#rank(other) === this.#rank(job) && !(yields && other.returns),
    );
    if (this.settings.dynamic)
      expect(names(equals.filter(({ arrival }) => arrival > job.arrival))).toEqual([]);
  }

  get #givesTurns() {
    return this.settings.dynamic && !this.settings.agingPerMinute;
  }

  #rank({ priority, since }) {
    return priority + ((this.settings.agingPerMinute ?? 0) * (this.clock.now() - since)) / 60_000;
  }

  #amongTurns({ priority }) {
    return (
      this.#givesTurns &&
      this.waiting.some((other) => other.priority === priority && other.tenant !== undefined)
    );
  }

  #amongUnplaced(job) {
    return this.waiting.some((other) => other !== job && other.priority === job.priority && other.unplaced);
  }

  #sort() {
    if (this.settings.dynamic)
      this.waiting.sort((a, b) => this.#rank(b) - this.#rank(a) || a.arrival - b.arrival);
  }
}
