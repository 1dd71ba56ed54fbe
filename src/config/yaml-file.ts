// From a path to plain data. What the keys mean is decided elsewhere.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type Document, isScalar, LineCounter, parseDocument, visit, type YAMLError } from 'yaml';
import { describe, toError } from '../support/describe.ts';
import { hasCode } from '../support/errors.ts';
import { invalidOption } from '../support/options.ts';
import { expandErb, type Variables } from './erb.ts';

export interface YamlOptions {
  /** What ERB reads. Default: the process's environment. */
  readonly variables?: Variables;
  /** Read as Ruby does: `:name` is `name`, and of a key that is repeated the last one counts. */
  readonly ruby?: { readonly warn: (message: string) => void };
}

const LARGEST_KIB = 128;
const MOST_ALIASES = 500;

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path, which is relative to the working directory.',
  EISDIR: 'this is a folder. Name the YAML file in it.',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'this is not UTF-8 text. Save the file as UTF-8.',
};

const SYNTAX_HINTS: Partial<Record<YAMLError['code'], string>> = {
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and put a value that has a colon in quotes.',
  MULTILINE_IMPLICIT_KEY: 'Check the indentation, and that each key ends in a colon and a space.',
  TAB_AS_INDENT: 'Indent with spaces.',
};

function refuseLarge(bytes: number, file: string): void {
  if (bytes > LARGEST_KIB * 1024)
    throw invalidOption(file, `this is larger than ${LARGEST_KIB} KiB, the most that a config file may be.`);
}

async function readText(file: string): Promise<string> {
  try {
    // One byte past the limit is enough to know, even of a pipe.
    const bytes = await buffer(createReadStream(file, { end: LARGEST_KIB * 1024 }));
    refuseLarge(bytes.length, file);
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (thrown) {
    if (hasCode(thrown, 'INVALID_OPTION')) throw thrown;
    const { code = '', message } = thrown as NodeJS.ErrnoException;
    throw invalidOption(file, FILE_PROBLEMS[code] ?? `this can't be read: ${message}`);
  }
}

function syntaxProblem({ code, message }: YAMLError): string {
  if (code === 'MULTIPLE_DOCS') return 'a second YAML document starts here. Remove the "---" line.';
  return `${message.slice(0, 200)}. ${SYNTAX_HINTS[code] ?? 'Correct the YAML there.'}`;
}

type Locate = (offset: number | undefined) => string;

function checkAliases(document: Document, at: Locate): void {
  let aliases = 0;
  visit(document, {
    Alias(_, alias, ancestors) {
      const where = at(alias.range?.[0]);
      if (++aliases > MOST_ALIASES)
        throw invalidOption(where, `there are more than ${MOST_ALIASES} aliases.`);
      const name = describe(`*${alias.source}`);
      const target = alias.resolve(document);
      if (!target)
        throw invalidOption(where, `${name} is an alias of nothing. Put text that starts with * in quotes.`);
      if (ancestors.includes(target)) throw invalidOption(where, `${name} is inside what it stands for.`);
    },
  });
}

/** The parser's own check for repeats takes quadratic time, and doesn't name the key. */
function checkKeys(document: Document, at: Locate, repeated: (where: string, problem: string) => void): void {
  visit(document, {
    Map(_, map) {
      const seen = new Set<string>();
      for (const { key } of map.items) {
        if (!isScalar(key))
          throw invalidOption(at(map.range?.[0]), 'a key here is not text. Put it in quotes.');
        if (typeof key.value === 'symbol') continue;
        const name = String(key.value);
        if (seen.has(name)) repeated(at(key.range?.[0]), `${describe(name)} is set twice.`);
        seen.add(name);
      }
    },
  });
}

function dropSymbolMarks(document: Document): void {
  visit(document, {
    Scalar(_, scalar) {
      if (scalar.type === 'PLAIN' && typeof scalar.value === 'string')
        scalar.value = scalar.value.replace(/^:(?=\w)/, '');
    },
  });
}

/** `file` only labels the errors. An empty text gives `null`. */
export function parseYaml(
  text: string,
  file: string,
  { variables = process.env, ruby }: YamlOptions = {},
): unknown {
  const source = expandErb(text.replace(/\r\n?/g, '\n'), variables, file);
  refuseLarge(Buffer.byteLength(source), file);
  const lineCounter = new LineCounter();
  const at: Locate = (offset = 0) => `${file}:${lineCounter.linePos(offset).line}`;
  try {
    const document = parseDocument(source, {
      lineCounter,
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
    });
    const [fault] = [...document.errors, ...document.warnings];
    if (fault) throw invalidOption(at(fault.pos[0]), syntaxProblem(fault));
    if (ruby) dropSymbolMarks(document);
    checkAliases(document, at);
    checkKeys(document, at, (where, problem) => {
      if (!ruby) throw invalidOption(where, `${problem} Remove one.`);
      ruby.warn(`${where}: ${problem} The last one counts.`);
    });
    return document.toJS({ maxAliasCount: MOST_ALIASES });
  } catch (thrown) {
    if (hasCode(thrown, 'INVALID_OPTION')) throw thrown;
    throw invalidOption(file, `this YAML can't be read: ${toError(thrown).message}.`);
  }
}

export async function readYaml(file: string, options?: YamlOptions): Promise<unknown> {
  return parseYaml(await readText(file), file, options);
}
