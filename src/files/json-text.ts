/** Strict JSON, with the place of a syntax error. */
import { isJsonObject, type Json, nestsDeeperThan, parseJson } from '../common/json.ts';
import { MAX_NESTING } from '../common/limits.ts';
import { Mistake } from './mistake.ts';
import { YamlTree } from './yaml-tree.ts';

const STRING_OR_KEY = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

export function readJsonText(text: string): Json {
  let value: Json;
  try {
    value = parseJson(text);
  } catch (error) {
    throw syntaxMistake(text, (error as Error).message);
  }
  if (nestsDeeperThan(value, MAX_NESTING)) throw new Mistake(0, `It nests deeper than ${MAX_NESTING} levels.`);
  // The platform keeps the last of two equal keys. Counting shows that cheaply, and the slower parser finds the place.
  let keysWritten = 0;
  for (const [, colon] of text.matchAll(STRING_OR_KEY)) if (colon) keysWritten += 1;
  if (keysWritten === countKeys(value)) return value;
  new YamlTree(text).toJson();
  throw new Mistake(0, 'An object has the same key twice.');
}

function countKeys(value: Json): number {
  if (Array.isArray(value)) return value.reduce((sum: number, member) => sum + countKeys(member), 0);
  return isJsonObject(value) ? Object.keys(value).length + countKeys(Object.values(value)) : 0;
}

function syntaxMistake(text: string, message: string): Mistake {
  const position = /^[^"]* at position (\d+)/.exec(message)?.[1];
  const offset = message.startsWith('Unexpected end') ? text.length : Number(position ?? firstStrayCharacter(text));
  if (offset >= text.length) return new Mistake(offset, 'The JSON ends before it is complete.');
  // Without a position, the platform's message quotes the text around the place, which may hold a secret.
  const cause = position
    ? message.replace(/( in JSON)? at position.*/s, '')
    : `Unexpected ${JSON.stringify(text[offset])}`;
  return new Mistake(offset, `${cause}.${hintAt(text, offset)}`);
}

/** The shortest beginning of the text that fails on a character, and not for being cut off, ends with the culprit. */
function firstStrayCharacter(text: string): number {
  let [low, high] = [0, text.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (failsOnCharacter(text.slice(0, middle + 1))) high = middle;
    else low = middle + 1;
  }
  return low;
}

function failsOnCharacter(text: string): boolean {
  try {
    JSON.parse(text);
    return false;
  } catch (error) {
    return (error as Error).message.endsWith('is not valid JSON');
  }
}

function hintAt(text: string, offset: number): string {
  const character = text.charAt(offset);
  if (/^(NaN|Infinity)/.test(text.slice(offset, offset + 8))) return ' JSON has no NaN or Infinity; write null.';
  if ('/#'.includes(character)) return ' JSON has no comments; YAML has.';
  if ("'‘’“”".includes(character)) return ' JSON needs straight double quotes.';
  if ('}]'.includes(character) && text.slice(0, offset).trimEnd().endsWith(',')) return ' Remove the comma before it.';
  return '';
}
