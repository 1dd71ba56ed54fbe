import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { killProcess, tiedToThisProcess } from './children.mjs';
import { notesOf } from './ledger.mjs';

/** A place for one producer or worker, which a new process takes whenever a fault ends the last. */
export class Seat extends EventEmitter {
  #label;
  #settings;
  #note;
  #libraries;
  #lives = 0;
  #isEnding = false;
  #child;
  #isReady = false;
  /** A process suffers one fault at a time. */
  isUnderFault = false;

  /** `settings` go to the process. A producer's have `count`, and a worker's have `slots`. */
  constructor(role, index, settings, { proxy, note, otherLibrary }) {
    super();
    this.role = role;
    this.slots = settings.slots;
    this.quota = settings.count;
    /** How many jobs a producer has yet to get accepted. */
    this.left = settings.count;
    this.proxy = proxy;
    this.#label = `${role}${index}`;
    this.#settings = settings;
    this.#note = note;
    // Neighbours start with different ones, and each new process swaps.
    this.#libraries = index % 2 === 0 ? ['', otherLibrary] : [otherLibrary, ''];
    this.#start();
  }

  get name() {
    return `${this.#label}.${this.#lives}`;
  }

  get hasExited() {
    return this.#child.exitCode !== null || this.#child.signalCode !== null;
  }

  get isDone() {
    return this.hasExited && !this.#isEnding;
  }

  get isHealthy() {
    return this.#isReady && !this.isUnderFault && !this.hasExited;
  }

  signal(name) {
    this.#child.kill(name);
  }

  tell(message) {
    // A producer may have finished meanwhile.
    this.#child.send(message, () => {});
  }

  /** Lets a producer go on until this share of its quota is accepted. */
  allow(share) {
    this.#settings.reserve = Math.max(0, Math.floor(this.quota * (1 - share)));
    if (this.#isReady) this.tell({ reserve: this.#settings.reserve });
  }

  kill() {
    this.#isEnding = true;
    return killProcess(this.#child);
  }

  /** The process must exit by itself. */
  async stop(stopMs) {
    this.#isEnding = true;
    this.tell({ stopMs });
    await once(this.#child, 'exit', { signal: AbortSignal.timeout(stopMs + 20_000) }).catch(() => {
      this.#note('problem', { message: `${this.name} did not exit after its stop` });
      return this.kill();
    });
  }

  replace() {
    if (this.role === 'producer') {
      const accepted = notesOf(this.#settings.folder, this.name).filter(({ what }) => what === 'accepted');
      this.#settings.count -= accepted.flatMap(({ jobs }) => jobs).length;
    }
    this.#start();
  }

  #start() {
    this.#lives++;
    this.#isReady = false;
    this.#isEnding = false;
    const { name } = this;
    const script = new URL(`${this.role}.mjs`, import.meta.url);
    const env = { ...process.env, FAIRTURN_TEST_LIBRARY: this.#libraries[this.#lives % 2] ?? '' };
    this.#child = fork(script, [JSON.stringify({ ...this.#settings, name })], { execArgv: [], env });
    tiedToThisProcess(this.#child).on('message', ({ left, fansOut }) => {
      if (name !== this.name) return;
      if (fansOut) return void this.emit('fan-out', fansOut);
      // It may have missed a change while it started.
      if (!this.#isReady && this.quota) this.tell({ reserve: this.#settings.reserve });
      this.#isReady = true;
      this.left = left;
    });
    this.#child.once('exit', (code, signal) => {
      const isExpected = this.#isEnding
        ? code === 0 || signal === 'SIGKILL'
        : this.role === 'producer' && code === 0;
      if (!isExpected) this.#note('problem', { message: `${name} ended by itself, with ${signal ?? code}` });
    });
  }
}
