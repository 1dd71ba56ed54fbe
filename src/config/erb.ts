// The part of ERB that config files use to read the environment. No Ruby is run: a tag is parsed as
//   either = chain { "||" chain }
//   chain  = atom { [ "&" ] ( ".to_i" | ".to_f" | ".to_s" | ".presence" ) }
//   atom   = literal | "(" either ")" | "Integer(" either ")" | "ENV[" text "]" | "ENV.fetch" arguments
import { describe, toError } from '../support/describe.ts';
import { invalidOption } from '../support/options.ts';

export type Variables = Readonly<Record<string, string | undefined>>;

/** `undefined` is Ruby's nil. */
type Value = string | number | boolean | undefined;
/** Lazy, so that a default which isn't needed can't fail. */
type Expression = () => Value;

const LONGEST_TAG = 500;
const TOKEN = /'[^'\\]*'|"(?:[^"\\#]|#(?![{$@]))*"|-?\d+(?:_\d+)*(?:\.\d+)?|\.?[A-Za-z_]\w*|\|\||\S/g;
const KEYWORDS = new Map<string, Value>([
  ['nil', undefined],
  ['true', true],
  ['false', false],
]);

const textOf = (value: Value): string => String(value ?? '');
const digitsOf = (value: Value): string => textOf(value).replace(/(?<=\d)_(?=\d)/g, '');

const METHODS = new Map<string, (value: Value) => Value>([
  ['.to_i', (value) => Number.parseInt(digitsOf(value), 10) || 0],
  ['.to_f', (value) => Number.parseFloat(digitsOf(value)) || 0],
  ['.to_s', textOf],
  ['.presence', (value) => (textOf(value).trim() === '' ? undefined : value)],
]);

function strictInteger(value: Value): number {
  if (/^\s*[+-]?\d+\s*$/.test(digitsOf(value))) return Number(digitsOf(value));
  throw new Error(`needs a whole number, but got ${describe(value ?? null)}.`);
}

function unsupported(): Error {
  return new Error(
    "is ERB that only Ruby can run. These forms work: <%= ENV['NAME'] %>, <%= ENV['NAME'] || 5 %> and " +
      "<%= ENV.fetch('NAME', 5) %>, with or without .to_i.",
  );
}

class Parser {
  readonly #tokens: string[];
  readonly #variables: Variables;

  constructor(code: string, variables: Variables) {
    this.#tokens = code.match(TOKEN) ?? [];
    this.#variables = variables;
  }

  whole(): Expression {
    const expression = this.#either();
    if (this.#tokens.length > 0) throw unsupported();
    return expression;
  }

  #either(): Expression {
    const first = this.#chain();
    if (!this.#take('||')) return first;
    const otherwise = this.#either();
    return () => {
      const value = first();
      return value === undefined || value === false ? otherwise() : value;
    };
  }

  #chain(receiver = this.#atom()): Expression {
    const skipsNil = this.#take('&');
    const method = METHODS.get(this.#tokens[0] ?? '');
    if (!method && skipsNil) throw unsupported();
    if (!method) return receiver;
    this.#tokens.shift();
    return this.#chain(() => {
      const value = receiver();
      return skipsNil && value === undefined ? undefined : method(value);
    });
  }

  #atom(): Expression {
    if (this.#take('(')) return this.#until(')');
    if (this.#take('Integer', '(')) {
      const inner = this.#until(')');
      return () => strictInteger(inner());
    }
    if (this.#take('ENV', '[')) {
      const name = this.#until(']');
      return () => this.#variable(name());
    }
    if (this.#take('ENV', '.fetch')) return this.#fetch();

    const token = this.#tokens.shift() ?? '';
    if (KEYWORDS.has(token)) return () => KEYWORDS.get(token);
    // A leading zero makes it octal.
    if (/^-?(0$|0\.|[1-9])/.test(token)) return () => Number(digitsOf(token));
    if (/^['"]./s.test(token)) return () => token.slice(1, -1);
    throw unsupported();
  }

  #fetch(): Expression {
    const hasBrackets = this.#take('(');
    const name = this.#either();
    let fallback: Expression = () => {
      throw new Error(`needs the variable ${describe(name())}, which is not set. Set it, or give a default.`);
    };
    if (this.#take(',')) fallback = this.#either();
    if (hasBrackets && !this.#take(')')) throw unsupported();
    if (this.#take('{')) fallback = this.#until('}');
    return () => this.#variable(name()) ?? fallback();
  }

  #variable(name: Value): string | undefined {
    return Object.hasOwn(this.#variables, textOf(name)) ? this.#variables[textOf(name)] : undefined;
  }

  #until(closer: string): Expression {
    const inner = this.#either();
    if (!this.#take(closer)) throw unsupported();
    return inner;
  }

  #take(...tokens: string[]): boolean {
    const matches = tokens.every((token, index) => this.#tokens[index] === token);
    if (matches) this.#tokens.splice(0, tokens.length);
    return matches;
  }
}

function outputOf(tag: string, variables: Variables): string {
  if (tag === '<%%') return '<%';
  if (!tag.endsWith('%>')) throw new Error('is not closed on its line. End it with %>.');
  if (tag.startsWith('<%#')) return '';
  if (!tag.startsWith('<%=') || tag.length > LONGEST_TAG) throw unsupported();
  const output = textOf(new Parser(tag.slice(3).replace(/-?%>$/, ''), variables).whole()());
  if (/[\r\n]/.test(output)) throw new Error('gives several lines, which would be read as more settings.');
  return output;
}

/** Replaces each tag with its value. Every line keeps its number, for the errors that come later. */
export function expandErb(source: string, variables: Variables, file: string): string {
  const expandLine = (line: string, index: number): string => {
    if (line.trimStart().startsWith('#')) return line;
    return line.replace(/<%%|<%.*?(?:%>|$)/gs, (tag) => {
      try {
        return outputOf(tag, variables);
      } catch (thrown) {
        throw invalidOption(`${file}:${index + 1}`, `${tag.slice(0, 120)} ${toError(thrown).message}`);
      }
    });
  };
  return source.split('\n').map(expandLine).join('\n');
}
