import { createHash } from 'node:crypto';

/** The same seed gives the same choices. When each one takes effect is up to the machine. */
export function seeded(seed) {
  let draws = 0;
  const fraction = () => createHash('sha1').update(`${seed}:${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(fraction() * (most - least + 1));
  return { between, chance: (odds) => fraction() < odds, pick: (list) => list[between(0, list.length - 1)] };
}
