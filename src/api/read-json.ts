import { Refusal } from '../common/errors.ts';
import { type Json, nestsDeeperThan, parseJson } from '../common/json.ts';
import { locateSyntaxError, placeAt } from '../common/json-syntax.ts';
import { BODY_TOO_LARGE, MAX_BODY_BYTES, MAX_NESTING } from '../common/limits.ts';
import { KIB } from '../common/units.ts';

// It drops a byte order mark by itself.
const utf8 = new TextDecoder('utf-8', { fatal: true });

export function bodyTooLarge(): Refusal {
  return new Refusal('TOO_LARGE', BODY_TOO_LARGE, { maxBytes: MAX_BODY_BYTES });
}

/** Finding the place can take twenty parses. */
const MAX_CHARACTERS_SEARCHED = 256 * KIB;

/** V8's own message quotes the text around the mistake, and nothing can tell yet whether that text is sensitive. */
function notJson(text: string, error: SyntaxError): Refusal {
  if (text.length > MAX_CHARACTERS_SEARCHED && error.message.endsWith('is not valid JSON')) {
    return new Refusal(
      'BAD_REQUEST',
      'The body is not valid JSON: it has a stray character where a value should start.',
    );
  }
  const { offset, cause } = locateSyntaxError(text, error);
  const { line, column } = placeAt(text, offset);
  return new Refusal('BAD_REQUEST', `The body is not valid JSON, at line ${line}, column ${column}. ${cause}`);
}

/** A request's or a report's bytes as JSON, within the limits on size and nesting. */
export function readJson(bytes: Uint8Array): Json {
  if (bytes.length > MAX_BODY_BYTES) throw bodyTooLarge();
  let text: string | undefined;
  let json: Json;
  try {
    text = utf8.decode(bytes);
    json = parseJson(text);
  } catch (error) {
    if (text !== undefined) throw notJson(text, error as SyntaxError);
    throw new Refusal('BAD_REQUEST', 'The body is not valid UTF-8. Save or send it as UTF-8.');
  }
  if (nestsDeeperThan(json, MAX_NESTING)) {
    throw new Refusal('TOO_LARGE', `The body nests deeper than ${MAX_NESTING} levels.`, { maxNesting: MAX_NESTING });
  }
  return json;
}
