import { writeFileSync } from 'node:fs';
import { whole } from './report.mjs';

const [WIDTH, LABELS, BARS, ROW] = [720, 110, 520, 20];

/** Bars of jobs a second, a group for each case, all on one scale. The first system is highlighted. */
export function drawChart(file, names, groups) {
  const most = Math.max(...groups.flatMap((group) => group.rates));
  const parts = ['<text x="16" y="26" font-weight="600">Draining a queue on Redis, jobs a second</text>'];
  let y = 40;
  for (const { title, rates } of groups) {
    parts.push(`<text x="16" y="${y + 16}" fill="#57606a">${title}</text>`);
    y += ROW + 4;
    rates.forEach((rate, index) => {
      const length = Math.round((rate / most) * BARS);
      parts.push(
        `<text x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${names[index]}</text>`,
        `<rect x="${LABELS}" y="${y}" width="${length}" height="15" rx="2" fill="${index === 0 ? '#0b6bcb' : '#afb8c1'}"/>`,
        `<text x="${LABELS + length + 6}" y="${y + 12}">${whole(rate)}</text>`,
      );
      y += ROW;
    });
    y += 8;
  }
  const size = `width="${WIDTH}" height="${y + 8}"`;
  const open = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">`;
  writeFileSync(file, `${[open, `<rect ${size} fill="#fff"/>`, ...parts, '</svg>'].join('\n')}\n`);
}
