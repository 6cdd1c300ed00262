/** A pipeline's sensitive texts, and the search for them. Only what a consumer reported may be searched. */

import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { REDACTED } from '../../common/redacted.ts';
import { DISTINCTIVE_LENGTH, SecretMatcher } from '../../common/secret-matcher.ts';
import { type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Pipeline, Provenance } from '../model.ts';
import { type HiddenPaths, hasPaths, hide, mapKeys, mapMembers, pathsAt, pathsOfElement } from './paths.ts';

export type SecretHolder = Pick<Pipeline, 'params' | 'results' | 'secrets'>;
export type Matcher = Pick<SecretMatcher, 'has' | 'scrub'>;

const hasText = (value: Json) => value !== null && typeof value !== 'boolean' && value !== REDACTED;

/** A text for each leaf in the sensitive parts of a value. It is empty where there is nothing to seek. */
export function textsIn(value: Json | undefined, paths: HiddenPaths, texts: string[] = []): string[] {
  if (!hasPaths(paths) || value === undefined) return texts;
  const isWhole = paths.marks === true || paths.echoes === true;
  if (Array.isArray(value)) for (const [at, each] of value.entries()) textsIn(each, pathsOfElement(paths, at), texts);
  else if (isJsonObject(value)) {
    const keys = Object.keys(isWhole || paths.echoes ? value : (paths.marks ?? {}));
    for (const key of keys) textsIn(own(value, key), pathsAt(paths, key), texts);
  } else texts.push(isWhole && hasText(value) ? String(value) : '');
  return texts;
}

/** Replaces the matcher's texts within strings, and within keys and numbers that are long enough to tell. */
export function scrub(value: Json, matcher: Matcher, onFound?: (echo: string) => void): Json {
  if (value === undefined || value === null || typeof value === 'boolean') return value;
  if (typeof value === 'string') return matcher.scrub(value, onFound);
  if (Array.isArray(value)) return value.map((element) => scrub(element, matcher, onFound));
  if (isJsonObject(value)) {
    const scrubbed = mapMembers(value, (member) => scrub(member, matcher, onFound));
    return mapKeys(scrubbed, (key) => (key.length < DISTINCTIVE_LENGTH ? key : matcher.scrub(key, onFound)));
  }
  const digits = String(value);
  return digits.length >= DISTINCTIVE_LENGTH && matcher.has(digits) ? matcher.scrub(digits, onFound) : value;
}

/** Like `scrub`, but only in the reported parts of a value. */
export function scrubReported(
  value: Json,
  reported: SensitivePaths | undefined,
  matcher: Matcher,
  onFound?: (echo: string) => void,
): Json {
  if (reported === undefined) return value;
  if (reported === true) return scrub(value, matcher, onFound);
  const inMember = (member: Json, key: string | number) =>
    scrubReported(member, sensitiveAt(reported, String(key)), matcher, onFound);
  if (Array.isArray(value)) return value.map(inMember);
  return isJsonObject(value) ? mapMembers(value, inMember) : value;
}

/** A value without what its provenance keeps from people. */
export function conceal(value: Json, provenance: Provenance | undefined, matcher: Matcher): Json {
  return scrubReported(hide(value, { echoes: provenance?.withheld }), provenance?.reported, matcher);
}

const AMOUNT = /^-?\d+\.\d+$/;

/** The amount "100.00" is no echo of the code "100". */
export const exceptAmounts = (texts: Matcher): Matcher => ({
  has: (text) => texts.has(text),
  scrub: (text, onFound) => (AMOUNT.test(text) && !texts.has(text) ? text : texts.scrub(text, onFound)),
});

/** The sensitive texts of a pipeline, as two matchers that are built when first needed. */
class SensitiveTexts {
  #all: SecretMatcher | undefined;
  #long: SecretMatcher | undefined;

  constructor(private readonly texts: string[]) {}

  get all(): SecretMatcher {
    this.#all ??= new SecretMatcher(this.texts);
    return this.#all;
  }

  /** Those that do not turn up by chance. */
  get long(): SecretMatcher {
    this.#long ??= new SecretMatcher(this.texts.filter((text) => text.length >= DISTINCTIVE_LENGTH));
    return this.#long;
  }
}

/** A few texts cost less to gather again than to keep: weak entries slow the garbage collector. */
const COSTLY_CHARACTERS = 200;
type Sources = [params: JsonObject, results: JsonObject | undefined, remembered: string[] | undefined];
/** By a pipeline's marks. An entry is good while the values stay the same, which is most of a pipeline's life. */
const costlyTexts = new WeakMap<Exclude<SensitivePaths, true>, { sources: Sources; texts: SensitiveTexts }>();

export function textsOf({ secrets, params, results }: SecretHolder): SensitiveTexts {
  const marks = typeof secrets?.marks === 'object' ? secrets.marks : {};
  const sources: Sources = [params, sensitiveAt(marks, 'results') && results, secrets?.texts];
  const known = costlyTexts.get(marks);
  if (known?.sources.every((source, at) => source === sources[at])) return known.texts;

  const found = textsIn({ params, results }, { marks }, [...(secrets?.texts ?? [])]);
  const texts = new SensitiveTexts(found);
  const isCostly = found.reduce((sum, text) => sum + text.length + 1, 0) > COSTLY_CHARACTERS;
  if (isCostly) costlyTexts.set(marks, { sources, texts });
  return texts;
}
