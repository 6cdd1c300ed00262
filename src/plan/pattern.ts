/** Regular expressions from plans. RE2 never backtracks, so a match costs at most pattern size times text length. */

import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { getOrAdd } from './maps.ts';

const MAX_PATTERN_LENGTH = 2000;
const MAX_WEIGHT = 20_000;
const STEPS_PER_WEIGHT = 40;
const TOKEN =
  /\\Q[\s\S]*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\[\s\S]|\[\^?\]?(?:\[:\^?\w+:\]|\\[\s\S]|[^\]\\])*\]?|\{\d+(?:,\d*)?\}|[\s\S]/g;

/** What `\s` and `\S` match in ECMAScript, as members of a class. In RE2, only five ASCII characters are spaces. */
const ECMA_CLASSES: Record<string, string> = {
  '\\s': String.raw`\t-\r \xa0\x{1680}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}\x{2000}-\x{200a}`,
  '\\S': String.raw`\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`,
};
const ECMA_DOT = String.raw`[^\n\r\x{2028}\x{2029}]`;

interface Pattern {
  /** Costs are in the steps of an expression's budget. */
  readonly compileCost: number;
  matchCost(text: string): number;
  test(text: string): boolean;
}

/** Its message leaves the pattern out, because that may be data. */
export class BadPattern extends Error {}

const compiled = new LRUCache<string, Pattern>({
  max: 1000,
  maxSize: 20 * MAX_WEIGHT * STEPS_PER_WEIGHT,
  sizeCalculation: (pattern) => pattern.compileCost,
});

/** JSON Schema's patterns are in the dialect `ecma`, and CEL's in `re2`. */
export function compilePattern(source: string, dialect: 're2' | 'ecma' = 're2'): Pattern {
  return getOrAdd(compiled, `${dialect} ${source}`, () => createPattern(source, dialect));
}

function createPattern(source: string, dialect: 're2' | 'ecma'): Pattern {
  const compileCost = patternCompileCost(source);
  if (compileCost > MAX_WEIGHT * STEPS_PER_WEIGHT) throw new BadPattern('is too large; shorten it or its repeats');
  const parts = splitLookaheads(dialect === 'ecma' ? withEcmaClasses(source) : source).map((part) => ({
    ...part,
    program: compileProgram(part.source),
  }));
  const stepsPerCharacter = parts.reduce((sum, { program }) => sum + 2 + program.programSize() / 4, 0);
  return {
    compileCost,
    matchCost: (text) => 10 * parts.length + (text.length + 1) * stepsPerCharacter,
    // `program.test` would keep up to 8 MB of automaton for each pattern.
    test: (text) => parts.every(({ program, mustMatch }) => program.matcher(text).find() === mustMatch),
  };
}

/** Expands `\s` and `\S` inside a class. A dash beside one is literal, and is escaped so that it forms no range. */
const withEcmaMembers = (characterClass: string) =>
  characterClass.replace(/(-?)(\\[sS])(-?)|\\[\s\S]/g, (whole, before, name, after) =>
    name ? `${before || after ? '\\-' : ''}${ECMA_CLASSES[name]}` : whole,
  );

function withEcmaClasses(source: string): string {
  // Flags such as `(?s)` show that it was written for RE2.
  if (/\(\?[-imsU]/.test(source)) return source;
  return source.replace(TOKEN, (token) => {
    if (token[0] === '[') return withEcmaMembers(token);
    return token === '.' ? ECMA_DOT : ECMA_CLASSES[token] ? `[${ECMA_CLASSES[token]}]` : token;
  });
}

/** RE2 has no lookahead, but the usual kind, `^(?=a)(?!b)c`, is just several patterns that start at one place. */
function splitLookaheads(source: string): { source: string; mustMatch: boolean }[] {
  const parts = [];
  let [start, depth] = [1, 0];
  for (const { 0: token, index } of /^\^\(\?[=!]/.test(source) ? source.matchAll(TOKEN) : []) {
    if (token === '|' && depth === 0) return [{ source, mustMatch: true }];
    if (token === '(') depth += 1;
    if (token !== ')' || --depth > 0 || !/^\(\?[=!]/.test(source.slice(start))) continue;
    parts.push({ source: `^(?:${source.slice(start + 3, index)})`, mustMatch: source[start + 2] === '=' });
    start = index + 1;
  }
  return [...parts, { source: parts.length > 0 ? `^(?:${source.slice(start)})` : source, mustMatch: true }];
}

function compileProgram(source: string): RE2JS {
  try {
    return RE2JS.compile(RE2JS.translateRegExp(source));
  } catch {
    throw new BadPattern(
      'is not valid RE2, which has no backreferences, lookbehind or repeats over 1000, and lookahead only after a leading ^',
    );
  }
}

/** Estimated from the text, since compiling `(long group){1000}` just to measure it takes a second. */
export function patternCompileCost(source: string): number {
  if (source.length > MAX_PATTERN_LENGTH) return (MAX_WEIGHT + 1) * STEPS_PER_WEIGHT;
  const ignoresCase = /\(\?[a-zA-Z]*i/.test(source);
  const enclosing: number[] = [];
  let [size, last, tables] = [0, 0, 20];
  for (const [token] of source.matchAll(TOKEN)) {
    if (token === '(') {
      enclosing.push(size);
      [size, last] = [0, 0];
    } else if (token === ')') {
      last = size + 2;
      size = (enclosing.pop() ?? 0) + last;
    } else if (token.length > 1 && token[0] === '{') {
      const repeated = (last + 1) * Math.max(1, ...token.slice(1, -1).split(',').map(Number));
      [size, last] = [size + repeated - last, repeated];
    } else {
      last = token.startsWith('\\Q') ? token.length : 1;
      size += last;
      tables += token.length / 4 + 100 * (token.match(/\\p/gi)?.length ?? 0);
      // Folding the case of a wide range visits each of its code points.
      if (ignoresCase) tables += 2500 * (token.match(/-(?:\\[xu]|[^ -~])/g)?.length ?? 0);
    }
  }
  const weight = enclosing.reduce((sum, outer) => sum + outer, size + tables);
  return Math.ceil(weight < MAX_WEIGHT ? weight : MAX_WEIGHT + 1) * STEPS_PER_WEIGHT;
}
