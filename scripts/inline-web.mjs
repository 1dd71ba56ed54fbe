// Turns the dashboard's style sheet, script and icon into a module, so that the package reads no file at
// run time and survives bundling.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';

const web = new URL('../src/web/', import.meta.url);

function read(file) {
  return readFileSync(new URL(`assets/${file}`, web), 'utf8')
    .replace(/^@import "(.+)";/gm, (_, part) => read(part))
    .replace(/\r?\n\s*/g, '\n');
}

export default function inlineWeb() {
  const entries = ['icon.svg', 'live.js', 'style.css'].map((file) => {
    const text = read(file);
    return [file, { text, version: createHash('sha1').update(text).digest('hex').slice(0, 8) }];
  });
  const assets = JSON.stringify(Object.fromEntries(entries), null, 2);
  const module = `// Written by scripts/inline-web.mjs from assets/.\nexport const ASSETS = ${assets};\n`;
  writeFileSync(new URL('assets.generated.ts', web), module);
}
