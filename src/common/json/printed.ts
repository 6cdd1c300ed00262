/**
 * A pipeline's params and results are stored, sent to consumers and given in answers, and are never changed in place.
 * So a large object keeps the text that it was read from or first printed as, for as long as it lives.
 */

import { randomToken } from '../random.ts';
import { type JsonObject, parseJson, stringifyJson } from './exact.ts';
import { patch } from './merge.ts';

/** A small object costs less to print again than to keep: weak entries slow the garbage collector. */
const LARGE_CHARACTERS = 4096;
const PLACEHOLDER = `printed-${randomToken()}`;

const texts = new WeakMap<JsonObject, string>();

function keep(object: JsonObject, text: string): string {
  if (text.length >= LARGE_CHARACTERS) texts.set(object, text);
  return text;
}

export function printOnce(object: JsonObject): string {
  return texts.get(object) ?? keep(object, stringifyJson(object));
}

/** Parses text that `printOnce` printed, and keeps the text so that the object need not be printed again. */
export function parsePrinted(text: string): JsonObject {
  const object = parseJson(text) as JsonObject;
  keep(object, text);
  return object;
}

/** Adds one or more members with new keys. Their text is joined to the kept text, so the rest is not printed again. */
export function extend(object: JsonObject, added: JsonObject): JsonObject {
  const extended = patch(object, added);
  const text = texts.get(object);
  if (text) keep(extended, `${text.slice(0, -1)},${printOnce(added).slice(1)}`);
  return extended;
}

/** Like `stringifyJson`, but reuses the kept text of `params` and `results`, which must come in that order. */
export function stringifyWithData<Fields extends { params?: JsonObject; results?: JsonObject }>(
  fields: Fields,
): string {
  const params = fields.params && texts.get(fields.params);
  const results = fields.results && texts.get(fields.results);
  if (!params && !results) return stringifyJson(fields);
  const frame = stringifyJson({
    ...fields,
    ...(params && { params: PLACEHOLDER }),
    ...(results && { results: PLACEHOLDER }),
  });
  const kept = [params, results].filter(Boolean);
  return frame.replaceAll(`"${PLACEHOLDER}"`, () => kept.shift() as string);
}
