/** Strict JSON, with the place of a syntax error. */
import { isJsonObject, type Json, nestsDeeperThan, parseJson } from '../common/json.ts';
import { locateSyntaxError } from '../common/json-syntax.ts';
import { MAX_NESTING } from '../common/limits.ts';
import { Mistake } from './mistake.ts';
import { YamlTree } from './yaml-tree.ts';

const STRING_OR_KEY = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;
const STRING_OR_BRACKET = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g;

export function readJsonText(text: string): Json {
  let value: Json;
  try {
    value = parseJson(text);
  } catch (error) {
    const { offset, cause } = locateSyntaxError(text, error as SyntaxError);
    throw new Mistake(offset, cause);
  }
  if (nestsDeeperThan(value, MAX_NESTING)) {
    throw new Mistake(offsetTooDeep(text), `This nests deeper than ${MAX_NESTING} levels.`);
  }
  // The platform keeps the last of two equal keys. Counting shows that cheaply, and the slower parser finds the place.
  let keysWritten = 0;
  for (const [, colon] of text.matchAll(STRING_OR_KEY)) if (colon) keysWritten += 1;
  if (keysWritten === countKeys(value)) return value;
  new YamlTree(text).toJson();
  throw new Mistake(0, 'An object has the same key twice.');
}

function offsetTooDeep(text: string): number {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(STRING_OR_BRACKET)) {
    if (token === '[' || token === '{') depth += 1;
    else if (token === ']' || token === '}') depth -= 1;
    if (depth > MAX_NESTING) return index;
  }
  return 0;
}

function countKeys(value: Json): number {
  if (Array.isArray(value)) return value.reduce((sum: number, member) => sum + countKeys(member), 0);
  return isJsonObject(value) ? Object.keys(value).length + countKeys(Object.values(value)) : 0;
}
