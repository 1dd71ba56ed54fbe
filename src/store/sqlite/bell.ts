import { type FSWatcher, watch, writeFileSync } from 'node:fs';

/**
 * Wakes idle workers, or watchers. Those in other processes watch a small file beside the database, which is written
 * after a commit. Watching the database itself would wake a worker at each of its own writes.
 */
export class Bell {
  readonly #file: string | undefined;
  readonly #listeners = new Set<() => void>();
  #watcher: FSWatcher | undefined;

  /** With no `file`, only this connection's listeners hear it. */
  constructor(file: string | undefined) {
    this.#file = file;
  }

  /** False where the file can't be watched, so that other processes ring in vain. */
  get isHeard(): boolean {
    return this.#file === undefined || this.#watcher !== undefined;
  }

  ring(): void {
    this.#tell();
    // One byte written in place gives one event. Truncating first would give two.
    this.#quietly((file) => writeFileSync(file, '!', { flag: 'r+' }));
  }

  /** Returns the function that stops listening. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    if (!this.#watcher) {
      this.#quietly((file) => {
        writeFileSync(file, '', { flag: 'a' });
        const watcher = watch(file, () => {
          // Deno ignores `persistent: false`, and forgets `unref` after each event.
          queueMicrotask(() => watcher.unref());
          this.#tell();
        });
        this.#watcher = watcher.on('error', () => {});
        watcher.unref();
      });
    }
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#watcher?.close();
      this.#watcher = undefined;
    };
  }

  #tell(): void {
    for (const listener of this.#listeners) listener();
  }

  #quietly(use: (file: string) => void): void {
    try {
      if (this.#file !== undefined) use(this.#file);
    } catch {
      // Without the bell, listeners find the change at their next poll.
    }
  }
}
