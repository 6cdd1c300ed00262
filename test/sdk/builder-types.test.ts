import { readFileSync } from 'node:fs';
import { compile } from './types/compile.ts';

const lines = readFileSync(new URL('types/refused.ts', import.meta.url), 'utf8').split('\n');
const mistakes = lines.flatMap((text, index) =>
  text.startsWith('// error: ')
    ? [{ wanted: text.slice('// error: '.length), from: index + 1, to: lines.indexOf('', index) }]
    : [],
);
const complaints = compile('test/sdk/types');
const isAbout = ({ from, to }, { file, line }) => file.endsWith('refused.ts') && line > from && line <= to;

test('plans that fit together compile, with the types inferred', () => {
  expect(complaints.filter((complaint) => !mistakes.some((mistake) => isAbout(mistake, complaint)))).toEqual([]);
});

test.each(mistakes)('line $from is one compile error: $wanted', (mistake) => {
  const texts = complaints.filter((complaint) => isAbout(mistake, complaint)).map(({ text }) => text);
  expect(texts).toEqual([expect.stringContaining(mistake.wanted)]);
});
