/**
 * The one redaction pass. Whatever leaves the service with a pipeline's data in it goes through that pipeline's veil,
 * except a message's explicit `input`. Stored data stays as it came, so that it can be revealed.
 */

import { DISTINCTIVE_LENGTH, Echoes } from '../../common/echoes.ts';
import type { Failure } from '../../common/fields.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { REDACTED } from '../../common/redacted.ts';
import { type Marks, marksAt } from '../../plan/marks.ts';
import type { Pipeline } from '../model.ts';

type SecretHolder = Pick<Pipeline, 'params' | 'results' | 'secrets'>;

const hasText = (value: Json) => value !== null && typeof value !== 'boolean' && value !== REDACTED;

/** A text for each leaf in the marked parts of a value. It is empty where there is nothing to seek. */
export function textsIn(value: Json | undefined, marks: Marks | undefined, texts: string[] = []): string[] {
  if (marks === undefined || value === undefined) return texts;
  if (Array.isArray(value)) for (const element of value) textsIn(element, marks, texts);
  else if (isJsonObject(value)) {
    for (const key of Object.keys(marks === true ? value : marks)) textsIn(own(value, key), marksAt(marks, key), texts);
  } else texts.push(marks === true && hasText(value) ? String(value) : '');
  return texts;
}

/** Copies the object only if a member changes. */
function mapMembers(object: JsonObject, map: (member: Json, key: string) => Json): JsonObject {
  let mapped = object;
  for (const key of Object.keys(object)) {
    const member = map(object[key] as Json, key);
    if (member === object[key]) continue;
    if (mapped === object) mapped = { ...object };
    // The copy has this key as its own, so even `__proto__` is plain data here.
    mapped[key] = member;
  }
  return mapped;
}

export function hide(value: Json, marks: Marks | undefined): Json {
  if (marks === undefined) return value;
  if (marks === true) return REDACTED;
  if (Array.isArray(value)) return value.map((element) => hide(element, marks));
  return isJsonObject(value) ? hideMembers(value, marks) : value;
}

const hideMembers = (object: JsonObject, marks: Marks | undefined) =>
  marks === undefined ? object : mapMembers(object, (member, key) => hide(member, marksAt(marks, key)));

export class Veil {
  /** For a pipeline with nothing to hide, or a caller who may see it all. It hands everything back untouched. */
  static readonly NONE = new Veil();
  /** For data whose pipeline is gone. */
  static readonly ALL = new Veil(true, { has: () => true, scrub: () => REDACTED });

  constructor(
    private readonly marks?: Marks,
    private readonly echoes?: Pick<Echoes, 'has' | 'scrub'>,
  ) {}

  /** Params are marked as they are added, echoes included, and so need no search. */
  params(params: JsonObject): JsonObject {
    return hideMembers(params, marksAt(this.marks, 'params'));
  }

  results(results: JsonObject): JsonObject {
    return this.marks ? mapMembers(results, (result, name) => this.result(name, result)) : results;
  }

  /** What a task, a signal or a shift gave under this name. */
  result(name: string, result: Json): Json {
    return this.json(hide(result, marksAt(this.marks, 'results', name)));
  }

  output(output: Json): Json {
    return this.json(hide(output, marksAt(this.marks, 'output')));
  }

  failure<Given extends Failure | undefined | null>(failure: Given): Given {
    if (!failure || !this.echoes) return failure;
    return mapMembers(failure as JsonObject, (field) => this.json(field)) as Given;
  }

  /** A journal entry's `detail`: its `params`, the `payload` or `result` that has its `name`, and any free text. */
  detail(detail: JsonObject): JsonObject {
    if (!this.marks) return detail;
    return mapMembers(detail, (value, field) => {
      if (field === 'params' && isJsonObject(value)) return this.json(this.params(value));
      return field === 'payload' || field === 'result' ? this.result(String(detail.name), value) : this.json(value);
    });
  }

  knows(text: string): boolean {
    return this.echoes?.has(text) ?? false;
  }

  text(text: string, onFound?: (echo: string) => void): string {
    return this.echoes ? this.echoes.scrub(text, onFound) : text;
  }

  /** A short key is a field's name, even where it spells a secret. */
  key(key: string, onFound?: (echo: string) => void): string {
    return key.length < DISTINCTIVE_LENGTH ? key : this.text(key, onFound);
  }

  /** For a value that is not sensitive itself, but may repeat one that is. */
  json(value: Json, onFound?: (echo: string) => void): Json {
    const { echoes } = this;
    if (!echoes || value === undefined || value === null || typeof value === 'boolean') return value;
    if (typeof value === 'string') return echoes.scrub(value, onFound);
    if (Array.isArray(value)) return value.map((element) => this.json(element, onFound));
    if (isJsonObject(value)) {
      const veiled = mapMembers(value, (member) => this.json(member, onFound));
      if (Object.keys(value).every((key) => this.key(key) === key)) return veiled;
      return Object.fromEntries(Object.entries(veiled).map(([key, member]) => [this.key(key, onFound), member]));
    }
    const digits = String(value);
    return digits.length >= DISTINCTIVE_LENGTH && echoes.has(digits) ? echoes.scrub(digits, onFound) : value;
  }
}

/** A small veil costs less to make again than to keep: weak entries slow the garbage collector. */
const COSTLY_CHARACTERS = 200;
/** A veil lasts as long as the values that it hides stay the same, which is most of a pipeline's life. */
const costlyVeils = new WeakMap<object, { params: JsonObject; results: JsonObject | undefined; veil: Veil }>();

export function veilOf({ secrets, params, results }: SecretHolder): Veil {
  if (!secrets) return Veil.NONE;
  const { marks, texts: remembered = [] } = secrets;
  const markedResults = marksAt(marks, 'results') && results;
  const known = costlyVeils.get(secrets);
  if (known && known.params === params && known.results === markedResults) return known.veil;

  const texts = textsIn({ params, results }, marks, [...remembered]);
  const veil = new Veil(marks, new Echoes(texts));
  const isCostly = texts.reduce((sum, text) => sum + text.length + 1, 0) > COSTLY_CHARACTERS;
  if (isCostly) costlyVeils.set(secrets, { params, results: markedResults, veil });
  return veil;
}
