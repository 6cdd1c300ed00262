import { BadPattern, compilePattern, patternCompileCost } from '../pattern.ts';
import { type Budget, fail } from './budget.ts';
import { asString, asWholeNumber, type Builtin, builtin, wrongType } from './signatures.ts';
import type { Value } from './values.ts';

/** V8 searches in linear time only for needles up to this length. */
const LINEAR_NEEDLE = 250;
const WHITE_SPACE = /\p{White_Space}/u;
const SURROGATE = /[\ud800-\udfff]/;

function scanned(value: Value, budget: Budget): string {
  const text = asString(value);
  budget.spendOnText(text.length);
  return text;
}

function searched(haystack: Value, needle: Value, budget: Budget, isLinear = true): [string, string] {
  const [text, part] = [asString(haystack), asString(needle)];
  const perPosition = isLinear && part.length <= LINEAR_NEEDLE ? 2 : part.length;
  budget.spendOnText(part.length + Math.max(0, text.length - part.length) * perPosition);
  return [text, part];
}

/** CEL counts code points, where JavaScript counts UTF-16 units. */
export function codePointCount(text: string, budget: Budget): number {
  budget.spendOnText(text.length);
  if (!SURROGATE.test(text)) return text.length;
  budget.spend(text.length / 4);
  let count = 0;
  for (const _ of text) count += 1;
  return count;
}

function offsetOf(text: string, position: Value, budget: Budget): number {
  const wanted = asWholeNumber(position, budget);
  const count = codePointCount(text, budget);
  if (wanted < 0 || wanted > count) fail('a position is outside the string');
  if (count === text.length) return wanted;
  let offset = 0;
  for (let passed = 0; passed < wanted; passed += 1) offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  return offset;
}

function finder(method: 'indexOf' | 'lastIndexOf'): Builtin {
  return builtin(2, 3, (budget, haystack, needle, from) => {
    const [text, part] = searched(haystack, needle, budget, method === 'indexOf');
    const offset = text[method](part, from === undefined ? undefined : offsetOf(text, from, budget));
    return BigInt(offset < 0 ? -1 : codePointCount(text.slice(0, offset), budget));
  });
}

/** Charges for each piece before making it. With a limit, the last piece holds the rest. */
function split(budget: Budget, haystack: Value, needle: Value, limit: number): string[] {
  const [text, separator] = searched(haystack, needle, budget);
  const pieces: string[] = [];
  if (limit === 0 || (text === '' && separator === '')) return pieces;
  let start = 0;
  while (pieces.length + 1 !== limit) {
    budget.spend(4);
    const end = separator ? text.indexOf(separator, start) : start + ((text.codePointAt(start) ?? 0) > 0xffff ? 2 : 1);
    if (end < 0 || end >= text.length) break;
    pieces.push(text.slice(start, end));
    start = end + separator.length;
  }
  pieces.push(text.slice(start));
  return pieces;
}

function join(budget: Budget, list: Value, separator: string): string {
  if (!Array.isArray(list)) return wrongType('a list', list);
  for (const piece of list) budget.spendOnText(16 + 4 * (asString(piece).length + separator.length));
  return list.join(separator);
}

/** JavaScript's own `trim` keeps U+0085 and drops U+FEFF, where Unicode and CEL do the opposite. */
function trim(budget: Budget, text: string): string {
  const isSpace = (at: number) => {
    budget.spend(1);
    return WHITE_SPACE.test(text.charAt(at));
  };
  let [start, end] = [0, text.length];
  while (start < end && isSpace(start)) start += 1;
  while (end > start && isSpace(end - 1)) end -= 1;
  return text.slice(start, end);
}

function replace(budget: Budget, text: Value, old: Value, replacement: Value): string {
  const pieces = split(budget, text, old, -1);
  // The empty string is also found before the first character and after the last.
  return join(budget, old === '' ? ['', ...pieces, ''] : pieces, asString(replacement));
}

function caseChanger(letters: RegExp, change: (run: string) => string): Builtin {
  return builtin(1, 1, (budget, value) => {
    const text = asString(value);
    const isAscii = !/[\u0080-\uffff]/.test(text);
    budget.spend(4 + text.length * (isAscii ? 0.25 : 2));
    return isAscii ? change(text) : text.replace(letters, change);
  });
}

function matches(budget: Budget, value: Value, patternValue: Value): boolean {
  const [text, source] = [asString(value), scanned(patternValue, budget)];
  try {
    const pattern = compilePattern(source);
    budget.spendOnce(`pattern ${source}`, pattern.compileCost);
    budget.spend(pattern.matchCost(text));
    return pattern.test(text);
  } catch (error) {
    if (!(error instanceof BadPattern)) throw error;
    budget.spend(patternCompileCost(source));
    return fail(`the pattern ${error.message}`);
  }
}

export const STRING_FUNCTIONS: Record<string, Builtin> = {
  contains: builtin(2, 2, (budget, haystack, needle) => {
    const [text, part] = searched(haystack, needle, budget);
    return text.includes(part);
  }),
  startsWith: builtin(2, 2, (budget, text, start) => asString(text).startsWith(scanned(start, budget))),
  endsWith: builtin(2, 2, (budget, text, end) => asString(text).endsWith(scanned(end, budget))),
  matches: builtin(2, 2, matches),
  indexOf: finder('indexOf'),
  lastIndexOf: finder('lastIndexOf'),
  substring: builtin(2, 3, (budget, value, from, to) => {
    const text = asString(value);
    const [start, end] = [offsetOf(text, from, budget), to === undefined ? text.length : offsetOf(text, to, budget)];
    return start <= end ? text.slice(start, end) : fail('the end comes before the start');
  }),
  trim: builtin(1, 1, (budget, text) => trim(budget, asString(text))),
  lowerAscii: caseChanger(/[A-Z]+/g, (run) => run.toLowerCase()),
  upperAscii: caseChanger(/[a-z]+/g, (run) => run.toUpperCase()),
  split: builtin(2, 3, (budget, text, separator, limit = -1) =>
    split(budget, text, separator, asWholeNumber(limit, budget)),
  ),
  join: builtin(1, 2, (budget, list, separator = '') => join(budget, list, asString(separator))),
  replace: builtin(3, 3, replace),
};
