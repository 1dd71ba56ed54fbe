/** The calls that a suspension leaves open for ever: the handler, and then any middleware that begins a step around it. */
export class OpenCalls {
  /** Outermost first. */
  readonly #giveUps: ((nothing: undefined) => void)[] = [];

  /** What `call` gives, or `undefined` as soon as it is given up. */
  follow(call: () => unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const depth = this.#giveUps.push(resolve) - 1;
      const closing = (settle: (outcome: unknown) => void) => (outcome: unknown) => {
        if (this.#giveUps.length > depth) this.#giveUps.length = depth;
        settle(outcome);
      };
      // Every job comes through here, so it makes as few promises as it can.
      try {
        Promise.resolve(call()).then(closing(resolve), closing(reject));
      } catch (error) {
        closing(reject)(error);
      }
    });
  }

  giveUpInnermost(): void {
    this.#giveUps.pop()?.(undefined);
  }
}
