/** Checks params, forms and payloads against JSON Schemas, and words the mismatches. */
import type { ErrorObject } from 'ajv';
import { isJsonObject, type Json, type JsonObject, memberOf, parseJson, stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { closestName, didYouMean, quote, summarize } from '../common/text/suggest.ts';
import { BadSchema, ONE_OF_TEXTS, type PreparedSchema, prepareSchema } from './json-schema/prepare.ts';
import { pointerKeys } from './json-schema/references.ts';
import { assertWellFormed, TooCostly, Validator } from './json-schema/validator.ts';
import { getOrAdd } from './maps.ts';
import { childPath } from './paths.ts';
import { compilePattern } from './pattern.ts';

const STEPS_TO_DECIDE = 5_000_000;
const STEPS_TO_LIST_ALL = 50_000;
const SMALL_SCHEMA = 200;
const MAX_SUBSCHEMAS = 1000;

type ErrorFilter = (error: ErrorObject) => boolean;
type Validators = { firstError: Validator; allErrors?: Validator; isDeclared?: (key: string) => boolean };

/** Keyed by the schema itself, so that an entry goes when its plan does. */
const validators = new WeakMap<object, Validators>();

function validatorsFor(schema: Json): Validators {
  const key = isJsonObject(schema) ? schema : {};
  return getOrAdd(validators, key, () => ({ firstError: new Validator(prepareSchema(schema), false) }));
}

/** Undefined if listing every mismatch takes too much work. The caller then reports only the first. */
function allErrors(schema: Json, value: Json, steps: number): ErrorObject[] | undefined {
  const entry = validatorsFor(schema);
  entry.allErrors ??= new Validator(prepareSchema(schema), true);
  try {
    return entry.allErrors.errorsIn(value, steps);
  } catch (error) {
    if (error instanceof TooCostly) return undefined;
    throw error;
  }
}

/**
 * Checks members that are added to an object which was checked earlier. Only errors inside added members that the
 * schema declares are reported, so rules for the whole object, such as `required`, do not apply.
 */
export function assertMembersMatch(schema: JsonObject, object: JsonObject, added: JsonObject, label: string): void {
  const entry = validatorsFor(schema);
  entry.isDeclared ??= declaredKeys(prepareSchema(schema));
  const { isDeclared } = entry;
  const keys = new Set(Object.keys(added).filter(isDeclared));
  if (keys.size === 0) return;
  const declared = Object.fromEntries(Object.entries(object).filter(([key]) => isDeclared(key)));
  assertMatchesSchema(schema, declared, label, ({ instancePath }) => {
    const [key] = pointerKeys(instancePath);
    return key !== undefined && keys.has(key);
  });
}

/**
 * `label` starts each path in the refusal, as in `params.lines[2].sku`. With `counts`, only the errors that it accepts
 * are reported. The schema must have no `schemaProblem`.
 */
export function assertMatchesSchema(schema: Json, value: Json, label: string, counts?: ErrorFilter): void {
  let mismatches: Mismatch[];
  try {
    const errors = validatorsFor(schema).firstError.errorsIn(value, STEPS_TO_DECIDE);
    if (errors.length === 0) return;
    const all = allErrors(schema, value, counts ? STEPS_TO_DECIDE : STEPS_TO_LIST_ALL);
    mismatches = mismatchesOf((counts ? all?.filter(counts) : all) ?? errors, value, label);
    if (counts && mismatches.length === 0) return;
  } catch (error) {
    if (!(error instanceof TooCostly)) throw error;
    const message = `${label} takes too much work to check against its schema. Send less, or simplify the schema.`;
    mismatches = [{ path: label, message }];
  }
  const messages = mismatches.map(({ message }) => message);
  throw new Refusal('INVALID_PARAMS', summarize(messages, 'The details list more.'), mismatches);
}

/** Why the schema cannot be used, as a phrase. `spend` is told what this check costs, in compiled subschemas. */
export function schemaProblem(schema: Json, spend?: (subschemas: number) => void): string | undefined {
  try {
    const prepared = prepareSchema(schema, MAX_SUBSCHEMAS);
    // A small schema that is well formed and refers to nothing always compiles, so that can wait for its first use.
    const mustCompile = prepared.hasLinks || prepared.weight > SMALL_SCHEMA;
    spend?.(mustCompile ? prepared.weight + 3 : prepared.weight / 10 + prepared.patternWeight);
    assertWellFormed(prepared.schema);
    if (prepared.problem) return prepared.problem;
    if (mustCompile) validatorsFor(schema).firstError.errorsIn({}, STEPS_TO_LIST_ALL);
    return undefined;
  } catch (error) {
    if (error instanceof TooCostly) return 'it takes too much work even on an empty object; look for a $ref that loops';
    if (error instanceof BadSchema) return error.message;
    throw error;
  }
}

/** A restriction that has no effect, because it stands beside a `$ref` in draft-07. The schema must have no problem. */
export const ignoredKeywordIn = (schema: Json): string | undefined => prepareSchema(schema).ignoredKeyword;

const membersOf = (value: Json | undefined) => (isJsonObject(value) ? value : {});

/** Tells which keys of an object a schema names, in itself or in a subschema that applies to the same object. */
function declaredKeys({ schema: root }: PreparedSchema): (key: string) => boolean {
  const names = new Set<Json>();
  const patterns = new Set<string>();
  const parts = new Set<Json | undefined>([root]);
  for (const part of parts) {
    if (!isJsonObject(part)) continue;
    for (const name of [Object.keys(membersOf(part.properties)), part.required ?? []].flat()) names.add(name);
    for (const pattern of Object.keys(membersOf(part.patternProperties))) patterns.add(pattern);
    const dependents = [part.dependentSchemas, part.dependencies].flatMap((each) => Object.values(membersOf(each)));
    for (const inner of [part.allOf, part.anyOf, part.oneOf, part.if, part.then, part.else, dependents].flat())
      parts.add(inner);
    if (typeof part.$ref === 'string')
      parts.add(pointerKeys(decodeURIComponent(part.$ref)).reduce<Json | undefined>(memberOf, root));
  }
  return (key) => names.has(key) || [...patterns].some((pattern) => compilePattern(pattern, 'ecma').test(key));
}

type Mismatch = { path: string; message: string };

const MAX_LISTED = 20;
const MAX_COMPARED = 1000;

/** Ajv's errors in plain words. They name fields and what the schema allows, and never a field's value. */
function mismatchesOf(errors: ErrorObject[], root: Json, label: string): Mismatch[] {
  // An `if` only repeats that its `then` failed.
  const informative = errors.filter(({ keyword }) => keyword !== 'if').slice(0, MAX_LISTED);
  const mismatches = informative.map((error) => describe(error, pathOf(error.instancePath, root, label)));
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
