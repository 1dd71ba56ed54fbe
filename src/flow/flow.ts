// One run of a handler that uses steps. It holds the handler to the rules, and says how the run is to end.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Effect } from '../job/effect.ts';
import { name as stepName } from '../job/enqueue-options.ts';
import { type StepInfo, stepInfo } from '../job/steps.ts';
import type { Journals } from '../store/journals.ts';
import { describe, fieldOf } from '../support/describe.ts';
import { type FairturnError, hasCode, StoreError } from '../support/errors.ts';
import { callback, checked, delayOrTime } from '../support/options.ts';
import { type Attempt, flowInvalid } from './attempt.ts';
import { type Call, Calls, type Progress, type Wait } from './calls.ts';
import { childCall, childrenCall } from './children.ts';
import { Journal } from './journal.ts';
import { type StepServices, Steps } from './steps.ts';

export interface FlowServices extends StepServices {
  /** Throws where `what` can't be had. */
  readonly journalsFor: (what: string) => Journals;
}

export interface Suspension {
  /** Those whose children it waits for. */
  readonly steps: readonly number[];
  readonly untilMs: number | undefined;
}

/** What is kept of the journal of a job that has completed, and whether its ending can erase it. */
export interface Summary {
  readonly steps: readonly StepInfo[];
  readonly isEasilyErased: boolean;
}

export interface FlowAttempt extends Attempt {
  /** The handler will never return. This is said again at each step that is begun afterwards, which never settles. */
  suspend(): void;
}

/** The step whose function is running. */
const enclosing = new AsyncLocalStorage<Call>();
const stepFunction = callback<() => unknown>();
const MOST_CAUSES = 10;

export class Flow {
  /** Set once the run can go no further. */
  suspension: Suspension | undefined;
  readonly #attempt: FlowAttempt;
  readonly #services: FlowServices;
  #opened: { readonly journal: Journal; readonly steps: Steps; readonly read: Promise<void> } | undefined;
  #calls: Calls;
  readonly #names = new Set<string>();
  #isLeaving = false;

  constructor(attempt: FlowAttempt, services: FlowServices) {
    this.#attempt = attempt;
    this.#services = services;
    this.#calls = this.#newCalls();
  }

  step(name: unknown, fn: unknown): Promise<unknown> {
    return this.#begin('step', name, (key, label) => {
      const work = checked(stepFunction, fn, `${label}: the second argument`);
      return (steps, call) =>
        steps.step(key, label, async () => {
          call.state = 'calling';
          const value = await enclosing.run(call, work);
          call.state = 'working';
          return value;
        });
    });
  }

  sleep(name: unknown, until: unknown): Promise<undefined> {
    return this.#begin('sleep', name, (key, label) => {
      const time = delayOrTime(until, label);
      const untilMs = typeof time === 'number' ? this.#services.clock.now() + time : time.getTime();
      return (steps) => steps.sleep(key, untilMs);
    });
  }

  child(name: unknown, job: unknown, input: unknown, options: unknown): Promise<unknown> {
    return this.#begin('child', name, (key, label) => {
      const asked = childCall(key, label, job, input, options);
      return async (steps) => {
        const progress = await steps.children(asked);
        return 'value' in progress ? { value: progress.value[0] } : progress;
      };
    });
  }

  children(name: unknown, job: unknown, items: unknown, options: unknown): Promise<unknown[]> {
    return this.#begin('children', name, (key, label) => {
      const asked = childrenCall(key, label, job, items, options);
      return (steps) => steps.children(asked);
    });
  }

  /** Follows the handler's return. It fails the attempt if a call was left behind. */
  async returned(): Promise<void> {
    const { all } = this.#calls;
    // One that was awaited may just be behind another that failed, as in a `Promise.all`.
    const isLeft = ({ state, isAwaited }: Call): boolean =>
      state === 'calling' || (!isAwaited && state !== 'fulfilled');
    if (!all.some(isLeft)) await this.leave();
    const left = all.find((call) => isLeft(call) || call.state === 'waiting');
    if (!left) return;
    const what = left.state === 'rejected' ? 'failed unseen' : 'was still pending';
    this.#attempt.fail(
      flowInvalid(
        `The handler returned, but ${left.label} ${what}. Await every step and wait: Promise.all works, and race and any don't.`,
      ),
    );
  }

  /** Lets the steps that are running be stored. Middleware may then call the handler again, with the same names. */
  async leave(): Promise<void> {
    this.#isLeaving = true;
    await this.#calls.idle();
    this.#isLeaving = false;
    this.#calls = this.#newCalls();
    this.#names.clear();
  }

  summary(): Summary {
    const journal = this.#opened?.journal;
    const nowMs = this.#services.clock.now();
    const steps = [...(journal?.steps.values() ?? [])].sort((a, b) => a.number - b.number);
    return {
      steps: steps.map((step) => stepInfo(step, nowMs)),
      isEasilyErased: journal?.isEasilyErased ?? false,
    };
  }

  /** For a job that dies of this error. If that came of a call's failed children, a retry is to run those again. */
  effectsOfDeath(error: unknown): Effect[] {
    for (
      let cause = error, depth = 0;
      cause && depth < MOST_CAUSES;
      cause = fieldOf(cause, 'cause'), depth++
    ) {
      const step = this.#opened?.steps.failures.get(cause);
      if (!step) continue;
      const head = JSON.stringify({ ...step.head, rerun: 0 });
      return [{ kind: 'record', journal: this.#attempt.job.id, step: step.number, head }];
    }
    return [];
  }

  #newCalls(): Calls {
    const calls: Calls = new Calls(
      this.#attempt.signal,
      (waits) => calls === this.#calls && this.#suspend(waits),
    );
    return calls;
  }

  #suspend(waits: readonly Wait[]): void {
    if (this.suspension || this.#isLeaving || this.#attempt.signal.aborted) return;
    const times = waits.flatMap(({ untilMs }) => untilMs ?? []);
    this.suspension = {
      steps: waits.flatMap(({ step }) => step ?? []),
      untilMs: times.length > 0 ? Math.max(...times) : undefined,
    };
    this.#attempt.suspend();
  }

  /** `prepare` checks the arguments, and gives the work to do once the journal has been read. */
  #begin<Value>(
    method: string,
    name: unknown,
    prepare: (name: string, label: string) => (steps: Steps, call: Call) => Promise<Progress<Value>>,
  ): Promise<Value> {
    if (this.suspension) this.#attempt.suspend();
    if (this.suspension || (this.#isLeaving && !this.#enclosingStep())) return new Promise(() => {});
    const label = `job.${method}(${describe(name)})`;
    return this.#calls.begin(label, async (call) => {
      try {
        this.#attempt.signal.throwIfAborted();
        const key = checked(stepName, name, `job.${method}: the first argument`);
        const { steps, read } = this.#open(`job.${method}`);
        this.#admit(key, label);
        const work = prepare(key, label);
        await read;
        return await work(steps, call);
      } catch (error) {
        // What a step's own function throws is the handler's to catch.
        const isOurs =
          call.state !== 'calling' && (hasCode(error, 'FLOW_INVALID') || error instanceof StoreError);
        throw isOurs ? this.#attempt.fail(error as FairturnError) : error;
      }
    });
  }

  #open(what: string): { journal: Journal; steps: Steps; read: Promise<void> } {
    const store = this.#services.journalsFor(what);
    if (this.#opened) return this.#opened;
    const journal = new Journal(store, this.#attempt);
    const read = journal.read();
    // The call that opened it may be refused before it awaits this.
    read.catch(() => {});
    return (this.#opened = { journal, read, steps: new Steps(journal, this.#attempt, this.#services) });
  }

  #enclosingStep(): Call | undefined {
    const call = enclosing.getStore();
    return call?.state === 'calling' && this.#calls.all.includes(call) ? call : undefined;
  }

  #admit(name: string, label: string): void {
    const outer = this.#enclosingStep();
    if (outer)
      throw flowInvalid(
        `${label} was called inside ${outer.label}, whose function later runs skip. Move it out of the step.`,
      );
    if (this.#names.has(name))
      throw flowInvalid(
        `${label} has the name of an earlier step. Give each its own, as in \`page-\${number}\` for a loop.`,
      );
    this.#names.add(name);
  }
}
