/** Finds and explains the first mistake in a JSON text. A message never quotes a value, which may be a secret. */
import { type JSONVisitor, printParseErrorCode, visit } from 'jsonc-parser';
import { MAX_NESTING } from '../model/limits.ts';
import { quote } from '../text/suggest.ts';

/** Something wrong at one offset in a text. The offset is the text's length if the text is only cut off. */
export class TextError extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

/** The parser reports where a faulty string begins. This matches the rest of the way to the faulty character. */
const VALID_STRING_START = /^"[ !#-[\]-\uffff]*(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})[ !#-[\]-\uffff]*)*/;
const UNFINISHED_ESCAPE = /^\\(?:u[\da-fA-F]{0,3})?/;

const CAUSES: Record<string, string> = {
  PropertyNameExpected: 'Expected a double-quoted property name',
  ColonExpected: "Expected ':' after the property name",
  CommaExpected: "Expected ',' or a closing bracket after the value",
  EndOfFileExpected: 'Unexpected text after the end of the JSON',
  UnexpectedEndOfNumber: 'Expected a digit',
};

/** Undefined for valid JSON within the nesting limit. Only with `uniqueKeys` is a repeated key a mistake. */
export function findJsonError(text: string, { uniqueKeys = false } = {}): TextError | undefined {
  // The keys seen so far in each open object or list. The parser recurses, so it must be stopped before it goes deep.
  const open: Set<string>[] = [];
  const begin = (offset: number) => {
    if (open.push(new Set()) > MAX_NESTING)
      throw new TextError(offset, `This nests deeper than ${MAX_NESTING} levels.`);
  };
  const visitor: JSONVisitor = {
    onObjectBegin: begin,
    onArrayBegin: begin,
    onObjectEnd: () => open.pop(),
    onArrayEnd: () => open.pop(),
    onObjectProperty(key, offset) {
      if (open.at(-1)?.has(key)) throw new TextError(offset, `The key ${quote(key)} appears twice.`);
      if (uniqueKeys) open.at(-1)?.add(key);
    },
    onError(code, offset, length) {
      throw explain(text, printParseErrorCode(code), offset, length);
    },
  };
  try {
    visit(text, visitor, { disallowComments: true });
    return undefined;
  } catch (error) {
    if (error instanceof TextError) return error;
    throw error;
  }
}

function explain(text: string, code: string, tokenOffset: number, tokenLength: number): TextError {
  const errorAt = (offset: number, describe: (character: string) => string) => {
    const [character] = text.slice(offset, offset + 2);
    return new TextError(offset, character ? describe(character) : 'The JSON ends before it is complete.');
  };
  const rest = text.slice(tokenOffset);
  if (['UnexpectedEndOfString', 'InvalidCharacter', 'InvalidEscapeCharacter', 'InvalidUnicode'].includes(code)) {
    const end = tokenOffset + (VALID_STRING_START.exec(rest)?.[0].length ?? 0);
    const badEscape = UNFINISHED_ESCAPE.exec(text.slice(end))?.[0];
    if (badEscape)
      return errorAt(end + badEscape.length, (found) => `Unexpected ${quote(found)} in an escape sequence.`);
    return errorAt(end, (found) => `A string cannot hold this control character. Close it, or write ${quote(found)}.`);
  }
  const isCutOffWord = code === 'InvalidSymbol' && ['true', 'false', 'null', '-'].some((word) => word.startsWith(rest));
  const offset = isCutOffWord || code === 'UnexpectedEndOfNumber' ? tokenOffset + tokenLength : tokenOffset;
  return errorAt(offset, (found) => `${CAUSES[code] ?? `Unexpected ${quote(found)}`}.${hintAt(text, offset)}`);
}

function hintAt(text: string, offset: number): string {
  const character = text.charAt(offset);
  const word = text.slice(offset, offset + 100);
  if (/^-?(NaN|Infinity)/.test(word)) return ' JSON has no NaN or Infinity; write null.';
  if (/^(true|false|null|none)\b/i.test(word) && /^[A-Z]/.test(word))
    return ' JSON has true, false and null, in lower case.';
  if (/^[\w$]+\s*:/.test(word)) return ' A property name needs double quotes.';
  if ('/#'.includes(character)) return ' JSON has no comments; YAML has.';
  if ("'‘’“”".includes(character)) return ' JSON needs straight double quotes.';
  if ('}]'.includes(character) && text.slice(0, offset).trimEnd().endsWith(',')) return ' Remove the comma before it.';
  return '';
}

/** The line and column of an offset. Both count from 1. */
export function placeAt(text: string, offset: number): { line: number; column: number } {
  const lines = text.slice(0, offset).split('\n');
  return { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
}
