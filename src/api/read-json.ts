import { type Json, nestsDeeperThan, parseJson } from '../common/json/exact.ts';
import { findJsonError, placeAt } from '../common/json/syntax.ts';
import { Refusal } from '../common/model/errors.ts';
import { BODY_TOO_LARGE, MAX_BODY_BYTES, MAX_NESTING } from '../common/model/limits.ts';

// It drops a byte order mark by itself.
const utf8 = new TextDecoder('utf-8', { fatal: true });

export function bodyTooLarge(): Refusal {
  return new Refusal('TOO_LARGE', BODY_TOO_LARGE, { maxBytes: MAX_BODY_BYTES });
}

/** The message of `JSON.parse` is not used, because it quotes the text around the mistake, which may be sensitive. */
function notJson(text: string): Refusal {
  const { offset = 0, message = '' } = findJsonError(text) ?? {};
  const { line, column } = placeAt(text, offset);
  return new Refusal('BAD_REQUEST', `The body is not valid JSON, at line ${line}, column ${column}. ${message}`);
}

/** A request's or a report's bytes as JSON, within the limits on size and nesting. */
export function readJson(bytes: Uint8Array): Json {
  if (bytes.length > MAX_BODY_BYTES) throw bodyTooLarge();
  let text: string | undefined;
  let json: Json;
  try {
    text = utf8.decode(bytes);
    json = parseJson(text);
  } catch {
    if (text !== undefined) throw notJson(text);
    throw new Refusal('BAD_REQUEST', 'The body is not valid UTF-8. Save or send it as UTF-8.');
  }
  if (nestsDeeperThan(json, MAX_NESTING)) {
    throw new Refusal('TOO_LARGE', `The body nests deeper than ${MAX_NESTING} levels.`, { maxNesting: MAX_NESTING });
  }
  return json;
}
