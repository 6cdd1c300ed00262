import fc from 'fast-check';
import { findJsonError } from '../../src/common/json/syntax.ts';

test.each([
  ['{"a": 1,}', 8, 'Expected a double-quoted property name. Remove the comma before it.'],
  ['{a: 1}', 1, 'Unexpected "a". A property name needs double quotes.'],
  ["{'a': 1}", 1, `Unexpected "'". JSON needs straight double quotes.`],
  ['{"a" 1}', 5, "Expected ':' after the property name."],
  ['[1 2]', 3, "Expected ',' or a closing bracket after the value."],
  ['[1.]', 3, 'Expected a digit.'],
  ['[-Infinity]', 1, 'Unexpected "-". JSON has no NaN or Infinity; write null.'],
  ['{} {}', 3, 'Unexpected text after the end of the JSON.'],
  ['["C:\\dir"]', 5, 'Unexpected "d" in an escape sequence.'],
  ['["\\n\\u12x4"]', 8, 'Unexpected "x" in an escape sequence.'],
  ['["one\ntwo"]', 5, 'A string cannot hold this control character. Close it, or write "\\n".'],
  ['{"password": s3cret}', 13, 'Unexpected "s".'],
  ['['.repeat(100_000), 64, 'This nests deeper than 64 levels.'],
])('mistake %# is placed and explained', (text, offset, message) => {
  expect(findJsonError(text)).toMatchObject({ offset, message });
});

test('a repeated key is a mistake only on request, and only within one object', () => {
  const text = '{"a": {"a": 1, "b": 1}, "b": 2, "a": 3}';
  expect(findJsonError(text)).toBeUndefined();
  expect(findJsonError(text, { uniqueKeys: true })).toMatchObject({
    offset: 32,
    message: 'The key "a" appears twice.',
  });
});

test('text that is cut off anywhere has its mistake at the end', () => {
  const text = '{"a": [true, false, null, -1.5e+3, "x\\n\\u00e9"], "b": {}}';
  for (let length = 0; length < text.length; length += 1) {
    const expected = { offset: length, message: 'The JSON ends before it is complete.' };
    expect(findJsonError(text.slice(0, length))).toMatchObject(expected);
  }
});

test('finds a mistake exactly where JSON.parse refuses the text', () => {
  const parses = (text: string) => {
    try {
      JSON.parse(text);
      return true;
    } catch {
      return false;
    }
  };
  const inserted = fc.constantFrom('', ...'"\\,:[]{}0-+.eu/ \t\n\r\f\v\0\u00A0\u2028\uFEFF');
  const property = fc.property(
    fc.json({ maxDepth: 3 }),
    fc.nat(),
    inserted,
    fc.nat(1),
    (json, place, added, removed) => {
      const at = place % json.length;
      const text = json.slice(0, at) + added + json.slice(at + removed);
      return parses(text) === (findJsonError(text) === undefined);
    },
  );
  fc.assert(property, { numRuns: 5000 });
});
