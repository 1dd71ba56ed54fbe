import fc from 'fast-check';
import { expect, test } from 'vitest';
import { editPayload, fieldText } from '../../src/job/payload-editor.ts';
import { seeded } from '../support/properties.ts';

const awkwardText = fc.string({ unit: fc.constantFrom(...'"\\{}[],: a\n\u2028é'.split(''), '🎉', '\ud83d') });
const space = fc.constantFrom('', '', ' ', '\r\n\t');
const nameText = fc.oneof(
  fc.constantFrom('"args"', '"priority"', '"pri\\u006frity"', '"__proto__"', '"toString"', '""'),
  awkwardText.map((name) => JSON.stringify(name)),
);
/** With numbers that a parse and a rewrite would change. */
const { valueText } = fc.letrec((tie) => ({
  valueText: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom('1.0', '-0', '9223372036854775807', '1E+400', 'null', '"\\u0041\\/"'),
    awkwardText.map((text) => JSON.stringify(text)),
    fc
      .tuple(fc.array(tie('valueText'), { maxLength: 3 }), space)
      .map(([items, gap]) => `[${gap}${items.join(`,${gap}`)}]`),
    fc
      .tuple(fc.array(fc.tuple(nameText, tie('valueText')), { maxLength: 3 }), space)
      .map(([members, gap]) => objectText(members, gap)),
  ),
}));
const members = fc.array(fc.tuple(nameText, valueText));

function objectText(members, gap) {
  return `{${gap}${members.map(([name, value]) => `${name}${gap}:${gap}${value}`).join(`${gap},${gap}`)}${gap}}`;
}

const byName = (pairs) => new Map(pairs.map(([name, value]) => [JSON.parse(name), value]));

test('reads each top-level field as it was written, the last of a name', () => {
  const property = fc.property(members, space, (members, gap) => {
    const payload = gap + objectText(members, gap) + gap;
    for (const [name, value] of byName(members)) expect(fieldText(payload, name)).toBe(value);
    expect(fieldText(payload, 'absent')).toBeUndefined();
  });
  fc.assert(property, seeded(500));
});

test('changes the named fields, and keeps the bytes of every other', () => {
  const edits = fc.array(fc.tuple(nameText, fc.option(valueText, { nil: undefined })), { maxLength: 3 });
  const property = fc.property(members, edits, space, (members, edits, gap) => {
    const edited = editPayload(objectText(members, gap), Object.fromEntries(byName(edits)));
    const expected = [...byName([...members, ...edits])].filter(([, value]) => value !== undefined);
    expect(new Map(Object.entries(JSON.parse(edited)))).toEqual(
      new Map(expected.map(([name, value]) => [name, JSON.parse(value)])),
    );
    for (const [name, value] of expected) expect(fieldText(edited, name)).toBe(value);
  });
  fc.assert(property, seeded(500));
});
