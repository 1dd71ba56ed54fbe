export function percentile(values, fraction) {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))];
}

export const median = (values) => percentile(values, 0.5);

/**
 * Measures each contender once to warm it up, then three times. They take turns within a round, so that a noisy
 * spell hits all alike. `of` gives a median, and `ratio` the median of the ratios within each round.
 */
export async function compare(contenders, rounds = 3) {
  const results = [];
  for (let round = 0; round <= rounds; round++) {
    const result = {};
    for (const [name, measure] of Object.entries(contenders)) result[name] = await measure();
    if (round > 0) results.push(result);
  }
  return {
    of: (name, field) => median(results.map((result) => result[name][field])),
    ratio: (name, peer, field) => median(results.map((result) => result[name][field] / result[peer][field])),
  };
}

export const whole = (value) => Math.round(value).toLocaleString('en-US');
export const times = (ratio) => `${ratio.toFixed(2)}×`;

/** As Markdown, ready for the docs. */
export function printTable(title, header, rows) {
  const widths = header.map((name, column) =>
    Math.max(3, name.length, ...rows.map((row) => String(row[column]).length)),
  );
  const pad = (cell, column) => String(cell)[column === 0 ? 'padEnd' : 'padStart'](widths[column]);
  const line = (cells) => `| ${cells.map(pad).join(' | ')} |`;
  const rule = widths.map((width, column) =>
    column === 0 ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`,
  );
  console.log([`\n${title}\n`, line(header), line(rule), ...rows.map(line)].join('\n'));
}
