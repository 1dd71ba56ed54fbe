/** Resolves once `count` calls of `tick` have been made. */
export function countdown(count) {
  let tick;
  const done = new Promise((resolve) => {
    tick = () => {
      if (--count === 0) resolve();
    };
  });
  return { tick, done };
}
