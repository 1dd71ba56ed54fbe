// What the main thread keeps in shared memory, so that another can tell what it is doing while it can't answer.
import type { Block } from './protocol.ts';

const [PULSE, IS_IN_JOB, DEADLINE, ID_BYTES, NAME_BYTES] = [0, 1, 2, 3, 4];
const NUMBERS = 5;
const TEXT_BYTES = 4096;

export interface Run {
  readonly id: string;
  readonly name: string;
  /** By `nowMs`. `Infinity` for a job with no timeout. */
  readonly deadlineMs: number;
}

/** Unlike `performance.now`, it is the same in every thread. */
export function nowMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export class Vitals {
  readonly memory: SharedArrayBuffer;
  readonly #numbers: Float64Array;
  readonly #text: Buffer;
  #written: Run | undefined;

  constructor(memory = new SharedArrayBuffer(8 * NUMBERS + TEXT_BYTES)) {
    this.memory = memory;
    this.#numbers = new Float64Array(memory, 0, NUMBERS);
    this.#text = Buffer.from(memory, 8 * NUMBERS);
  }

  get hasRunJobs(): boolean {
    return this.#written !== undefined;
  }

  pulse(): void {
    this.#numbers[PULSE] = nowMs();
  }

  /** Says whose code runs from now on. */
  enter(run: Run | undefined): void {
    if (run && run !== this.#written) {
      const idBytes = this.#text.write(run.id);
      this.#numbers[ID_BYTES] = idBytes;
      this.#numbers[NAME_BYTES] = this.#text.write(run.name, idBytes);
      this.#numbers[DEADLINE] = run.deadlineMs;
      this.#written = run;
    }
    this.#numbers[IS_IN_JOB] = run ? 1 : 0;
  }

  read(): Block {
    const [pulseMs = 0, isInJob, deadlineMs = 0, idBytes = 0, nameBytes = 0] = this.#numbers;
    const blockedMs = nowMs() - pulseMs;
    if (!isInJob) return { blockedMs };
    const id = this.#text.toString('utf8', 0, idBytes);
    const name = this.#text.toString('utf8', idBytes, idBytes + nameBytes);
    return { blockedMs, job: { id, name, overdueMs: nowMs() > deadlineMs ? nowMs() - deadlineMs : null } };
  }
}
