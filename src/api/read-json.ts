import { Refusal } from '../common/errors.ts';
import { type Json, nestsDeeperThan, parseJson } from '../common/json.ts';
import { BODY_TOO_LARGE, MAX_BODY_BYTES, MAX_NESTING } from '../common/limits.ts';

// It drops a byte order mark by itself.
const utf8 = new TextDecoder('utf-8', { fatal: true });

export function bodyTooLarge(): Refusal {
  return new Refusal('TOO_LARGE', BODY_TOO_LARGE, { maxBytes: MAX_BODY_BYTES });
}

/** V8 quotes the text around an unexpected token, and nothing can tell yet whether that text is sensitive. */
const withoutQuotation = (message: string) =>
  message.replace(
    /^(Unexpected token '.+?'), .* is not valid JSON$/s,
    '$1, where a value should start. Text needs double quotes',
  );

/** A request's or a report's bytes as JSON, within the limits on size and nesting. */
export function readJson(bytes: Uint8Array): Json {
  if (bytes.length > MAX_BODY_BYTES) throw bodyTooLarge();
  let json: Json;
  try {
    json = parseJson(utf8.decode(bytes));
  } catch (error) {
    const { name, message } = error as Error;
    const cause =
      name === 'SyntaxError' ? `valid JSON: ${withoutQuotation(message)}.` : 'valid UTF-8. Save or send it as UTF-8.';
    throw new Refusal('BAD_REQUEST', `The body is not ${cause}`);
  }
  if (nestsDeeperThan(json, MAX_NESTING)) {
    throw new Refusal('TOO_LARGE', `The body nests deeper than ${MAX_NESTING} levels.`, { maxNesting: MAX_NESTING });
  }
  return json;
}
