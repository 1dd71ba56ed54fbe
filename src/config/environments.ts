// Environment sections, as in Sidekiq: a top-level map such as `production:` overrides the keys beside it.
import type * as z from 'zod';
import { describe } from '../support/describe.ts';
import { checked, invalidOption, suggest } from '../support/options.ts';
import { folded, isMap, type SectionOptions, section, speller, type YamlMap } from './values.ts';

export const DEFAULT_ENVIRONMENT = 'development';
/** These are taken for sections whatever they hold. */
const USUAL = [DEFAULT_ENVIRONMENT, 'test', 'staging', 'production'];

export interface FileKeys<Shape extends z.ZodRawShape> {
  readonly shape: Shape;
  readonly aliases: SectionOptions['aliases'];
  /** Keys that mean something only to Ruby. They are named in a warning. */
  readonly rubyOnly?: readonly string[];
}

export interface Reading {
  readonly file: string;
  readonly environment: string;
  /** Top-level keys that an alias refers to, and that may be there for nothing else. */
  readonly templates: ReadonlySet<string>;
  readonly warn: (message: string) => void;
}

function without(map: YamlMap, isUnwanted: (key: string) => boolean): YamlMap {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !isUnwanted(key)));
}

/**
 * Gives the key of the environment's section. A top-level key that is neither a setting nor a section is a mistake.
 * Every section's keys are checked, but not its values, which may need variables that are set only where it applies.
 */
function activeSection(
  top: YamlMap,
  { names, isUnknown }: { names: readonly string[]; isUnknown: (key: string) => boolean },
  { file, environment, templates, warn }: Reading,
): string | undefined {
  const isActive = (key: string): boolean => folded(key) === folded(environment);
  const isNamed = (key: string): boolean => isActive(key) || USUAL.includes(folded(key));
  const unknownKey = (where: string, key: string): Error =>
    invalidOption(where, `unknown option ${describe(key)}. ${suggest(key, names)}`);

  const sections = Object.keys(top).filter((key) => isUnknown(key) && (isNamed(key) || !templates.has(key)));
  for (const key of sections) {
    const body = top[key] ?? (isNamed(key) ? {} : undefined);
    if (!isMap(body)) throw unknownKey(file, key);
    const stray = Object.keys(body).find(isUnknown);
    const isSection = isNamed(key) || !Object.keys(body).every(isUnknown);
    if (stray !== undefined) throw isSection ? unknownKey(`${file}: ${key}`, stray) : unknownKey(file, key);
  }

  const [active, second] = sections.filter(isActive);
  if (second !== undefined) throw invalidOption(file, `${describe(second)} is set twice. Remove one.`);
  if (active === undefined && sections.length > 0 && environment !== DEFAULT_ENVIRONMENT)
    warn(
      `${file} has no section for the environment ${describe(environment)}, only for ${sections.join(', ')}.`,
    );
  return active;
}

/** The checked settings that apply in the environment. Lists and maps are replaced whole, not merged. */
export function settingsFor<Shape extends z.ZodRawShape>(
  data: unknown,
  { shape, aliases, rubyOnly = [] }: FileKeys<Shape>,
  reading: Reading,
): z.output<z.ZodObject<Shape>> {
  const { file, warn } = reading;
  const top = data ?? {};
  if (!isMap(top))
    throw invalidOption(file, 'this must be a map of settings, one a line, such as "concurrency: 10".');
  if (data === null) warn(`${file} is empty, so the defaults apply.`);
  const names = [...Object.keys(shape), ...rubyOnly];
  const nameOf = speller(names, aliases);
  const isUnknown = (key: string): boolean => nameOf(key) === undefined;
  const isRubyOnly = (key: string): boolean => rubyOnly.includes(nameOf(key) ?? '');

  const active = activeSection(top, { names, isUnknown }, reading);
  const written = (active === undefined ? {} : (top[active] ?? {})) as YamlMap;
  const own = without(written, (key) => written[key] === null);
  const overridden = new Set(Object.keys(own).map(nameOf));
  const shared = without(top, (key) => isUnknown(key) || overridden.has(nameOf(key)));

  const entries = Object.entries({ ...shared, ...written });
  const ignored = entries.map(([key]) => key).filter(isRubyOnly);
  if (ignored.length > 0) warn(`${file}: ignoring what only Ruby uses: ${ignored.join(', ')}.`);
  const blank = entries.filter(([key, value]) => value === null && !isRubyOnly(key)).map(([key]) => key);
  if (blank.length > 0) warn(`${file}: ignoring what has no value: ${blank.join(', ')}.`);

  const schema = section(shape, { aliases });
  return {
    ...checked(schema, without(shared, isRubyOnly), file),
    ...checked(schema, without(own, isRubyOnly), `${file}: ${active}`),
  };
}
