// Joins the files that make the Postgres schema, so that the package reads no file at run time and survives bundling.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const postgres = new URL('../src/store/postgres/', import.meta.url);

/** A function's signature may name only types that exist. These files make some, in this order. */
const FIRST = ['tables.sql', 'order/windows.sql', 'order/supply.sql', 'moves/unique.sql'];

export default function inlineSql() {
  const all = readdirSync(new URL('sql/', postgres), { recursive: true })
    .filter((file) => file.endsWith('.sql'))
    .map((file) => file.replaceAll('\\', '/'));
  const sources = [...new Set([...FIRST, ...all.sort((a, b) => (a < b ? -1 : 1))])].map((file) =>
    readFileSync(new URL(`sql/${file}`, postgres), 'utf8').replaceAll('\r\n', '\n'),
  );
  const module = `// Written by scripts/inline-sql.mjs from sql/.\nexport const SCHEMA: string = ${JSON.stringify(sources.join('\n'))};\n`;
  writeFileSync(new URL('schema.generated.ts', postgres), module);
}
