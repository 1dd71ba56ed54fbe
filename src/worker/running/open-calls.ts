/** The calls that a suspension leaves open for ever: the handler, and then any middleware that begins a step around it. */
export class OpenCalls {
  /** Outermost first. */
  readonly #giveUps: (() => void)[] = [];

  /** What `call` gives, or `undefined` as soon as it is given up. */
  follow(call: () => unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const depth = this.#giveUps.push(() => resolve(undefined)) - 1;
      const outcome = new Promise((give) => give(call()));
      const close = (): void => void this.#giveUps.splice(depth);
      outcome.then(close, close);
      outcome.then(resolve, reject);
    });
  }

  giveUpInnermost(): void {
    this.#giveUps.pop()?.();
  }
}
