// Joins each Lua script with the parts that it includes, so that the package reads no file at run time
// and survives bundling.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const redis = new URL('../src/store/redis/', import.meta.url);
const read = (path) => readFileSync(new URL(`lua/${path}`, redis), 'utf8').replaceAll('\r\n', '\n');

function expand(source, included = new Set()) {
  return source.replace(/^--@include (\S+)\n/gm, (_, part) => {
    if (included.has(part)) return '';
    included.add(part);
    return expand(read(`${part}.lua`), included);
  });
}

export default function inlineLua() {
  const entries = readdirSync(new URL('lua/scripts/', redis)).map((file) => {
    const source = expand(read(`scripts/${file}`)).replace(/^\s*--.*\n/gm, '');
    return `  ${JSON.stringify(file.replace('.lua', ''))}: ${JSON.stringify(source)},\n`;
  });
  const module = `// Written by scripts/inline-lua.mjs from lua/.\nexport const SCRIPTS = {\n${entries.join('')}};\n`;
  writeFileSync(new URL('scripts.generated.ts', redis), module);
}
