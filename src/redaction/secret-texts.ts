/**
 * A pipeline's secret texts, and the search for them in other values. Only what a consumer reported may be searched: in
 * a caller's own input, a match would confirm the caller's guess at a secret.
 */

import { isJsonObject, type Json } from '../common/json/exact.ts';
import { DISTINCTIVE_LENGTH, SecretMatcher } from '../common/secrets/secret-matcher.ts';
import { WeakMemo } from '../common/weak-memo.ts';
import type { Provenance } from '../engine/model.ts';
import { hide, mapKeys, mapMembers, textsIn } from '../engine/secrets/paths.ts';
import type { SecretHolder } from '../engine/secrets/search.ts';
import { type SensitivePaths, sensitiveAt } from '../plan/sensitive-paths.ts';

export type Matcher = Pick<SecretMatcher, 'has' | 'scrub'>;

/** Replaces the matcher's texts in strings, and in keys and numbers that are too long to match by chance. */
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

/** A value without its withheld parts, and without the secrets in its reported parts. */
export function redactByProvenance(value: Json, provenance: Provenance | undefined, matcher: Matcher): Json {
  return scrubReported(hide(value, { echoes: provenance?.withheld }), provenance?.reported, matcher);
}

const AMOUNT = /^-?\d+\.\d+$/;

/** Leaves decimal amounts alone, unless one is a secret itself: "100.00" does not repeat the secret code "100". */
export const exceptAmounts = (texts: Matcher): Matcher => ({
  has: (text) => texts.has(text),
  scrub: (text, onFound) => (AMOUNT.test(text) && !texts.has(text) ? text : texts.scrub(text, onFound)),
});

/** Fewer characters than this cost less to gather again than to keep, as weak entries slow the garbage collector. */
const MIN_CACHED_CHARACTERS = 200;

/** Keyed by a pipeline's `marks`. Its sensitive values stay the same for most of its life. */
const cachedTexts = new WeakMemo<object, SecretTexts>((texts) => texts.characters > MIN_CACHED_CHARACTERS);

/** A pipeline's secret texts, as two matchers that are built when first needed. */
export class SecretTexts {
  private allMatcher: SecretMatcher | undefined;
  private longMatcher: SecretMatcher | undefined;

  private constructor(private readonly texts: string[]) {}

  static of({ secrets, params, results }: SecretHolder): SecretTexts {
    const marks = typeof secrets?.marks === 'object' ? secrets.marks : {};
    const gather = () => new SecretTexts(textsIn({ params, results }, { marks }, [...(secrets?.texts ?? [])]));
    return cachedTexts.get(marks, [params, sensitiveAt(marks, 'results') && results, secrets?.texts], gather);
  }

  get characters(): number {
    return this.texts.reduce((sum, text) => sum + text.length + 1, 0);
  }

  get all(): SecretMatcher {
    this.allMatcher ??= new SecretMatcher(this.texts);
    return this.allMatcher;
  }

  /** Only the texts that are too long to match by chance. */
  get long(): SecretMatcher {
    this.longMatcher ??= new SecretMatcher(this.texts.filter((text) => text.length >= DISTINCTIVE_LENGTH));
    return this.longMatcher;
  }
}
