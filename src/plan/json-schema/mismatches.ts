/** Ajv's errors in plain words. They name fields and what the schema allows, and never a field's value. */
import type { ErrorObject } from 'ajv';
import { type Json, parseJson, stringifyJson } from '../../common/json.ts';
import { closestName, didYouMean, quote } from '../../common/suggest.ts';
import { childPath } from '../paths.ts';
import { ONE_OF_TEXTS } from './prepare.ts';
import { memberOf, pointerKeys } from './references.ts';

export type Mismatch = { path: string; message: string };

const MAX_LISTED = 20;
const MAX_COMPARED = 1000;

export function mismatchesOf(errors: ErrorObject[], root: Json, label: string): Mismatch[] {
  // An `if` only repeats that its `then` failed.
  const telling = errors.filter(({ keyword }) => keyword !== 'if').slice(0, MAX_LISTED);
  const mismatches = telling.map((error) => describe(error, pathOf(error.instancePath, root, label)));
  return [...new Map(mismatches.map((mismatch) => [mismatch.message, mismatch])).values()];
}

function pathOf(pointer: string, root: Json, label: string): string {
  let [path, value]: [string, Json | undefined] = [label, root];
  for (const key of pointerKeys(pointer)) {
    path = childPath(path, Array.isArray(value) ? Number(key) : key);
    value = memberOf(value, key);
  }
  return path;
}

function describe({ keyword, params, message, data, parentSchema }: ErrorObject, path: string): Mismatch {
  const declared = parentSchema?.properties ?? {};
  const about = (subject: string, text: string) => ({ path: subject, message: `${subject} ${text}` });
  if (keyword === 'required') {
    const strays = Object.keys(data ?? {})
      .slice(0, MAX_COMPARED)
      .filter((key) => !Object.hasOwn(declared, key));
    const stray = closestName(params.missingProperty, strays);
    const hint = stray === undefined ? '' : ` Is ${quote(stray)} a misspelling of it?`;
    return about(childPath(path, params.missingProperty), `is required.${hint}`);
  }
  const extra: string | undefined = params.additionalProperty ?? params.unevaluatedProperty;
  if (extra !== undefined) {
    return about(childPath(path, extra), `is not a known field.${didYouMean(extra, Object.keys(declared))}`);
  }
  if (keyword === ONE_OF_TEXTS) return about(path, `must be ${choices(parentSchema?.[ONE_OF_TEXTS])}.`);
  if (keyword === 'type') return about(path, `must be of type ${[params.type].flat().join(' or ')}.`);
  return about(path, keyword === 'false schema' ? 'is not allowed.' : `${message?.slice(0, 300)}.`);
}

function choices(texts: string[]): string {
  const listed = texts.slice(0, MAX_LISTED).map((text) => stringifyJson(parseJson(text, 'value')).slice(0, 100));
  return `${texts.length === 1 ? '' : 'one of '}${listed.join(', ')}${texts.length > listed.length ? ', …' : ''}`;
}
