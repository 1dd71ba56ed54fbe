// What commands write. Results go to standard output; notes, warnings and errors go to standard error.
import { styleText } from 'node:util';

export type Style = Parameters<typeof styleText>[0];

/** Control characters, line separators, and the marks that reverse the direction of what follows. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function escaped(character: string): string {
  return SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Users' text as one line that can't move the cursor, change colours or pass for other output. */
export function safe(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** Colours `text` if `stream` is a terminal that wants colour. `NO_COLOR` turns it off. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

/** Writes a line as it is. Pass users' text through `safe` first. */
export function print(line = ''): void {
  process.stdout.write(`${line}\n`);
}

/** The escapes of `safe` are JSON's own, so the value reads back unchanged. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2).split('\n').map(safe).join('\n'));
}

/** Prints `value` under `--json`, and otherwise the text for people. */
export function printResult({ json }: { json?: boolean }, value: unknown, text: () => string): void {
  if (json) printJson(value);
  else print(text());
}

function tell(label: string, style: Style, message: string): void {
  const line = safe(message.trim().replace(/\s*\n\s*/g, ' '));
  process.stderr.write(`${paint(style, label, process.stderr)} ${line}\n`);
}

export function printNote(message: string): void {
  tell('fairturn:', 'dim', message);
}

export function printWarning(message: string): void {
  tell('fairturn warning:', 'yellow', message);
}

export function printError(message: string): void {
  tell('fairturn:', 'red', message);
}
