/** JSON Schemas for params and forms. */

import type { ErrorObject } from 'ajv';
import { Refusal } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { isJsonObject, type Json } from '../common/json.ts';
import { declaredKeys } from './json-schema/declared.ts';
import { type Mismatch, mismatchesOf } from './json-schema/mismatches.ts';
import { BadSchema, prepareSchema } from './json-schema/prepare.ts';
import { pointerKeys } from './json-schema/references.ts';
import { assertWellFormed, TooCostly, Validator } from './json-schema/validator.ts';

const STEPS_TO_DECIDE = 5_000_000;
const STEPS_TO_LIST_ALL = 50_000;
const MAX_IN_MESSAGE = 3;
const SMALL_SCHEMA = 200;
const MAX_SUBSCHEMAS = 1000;

/** Keyed by the schema itself, so that an entry goes when its plan does. */
const validators = new WeakMap<
  object,
  { firstError: Validator; allErrors?: Validator; isDeclared?: (key: string) => boolean }
>();

function validatorsFor(schema: Json) {
  const key = isJsonObject(schema) ? schema : {};
  const entry = validators.get(key) ?? { firstError: new Validator(prepareSchema(schema), false) };
  validators.set(key, entry);
  return entry;
}

/** Listing every mismatch of a huge value would cost too much; then the first has to do. */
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

/** `label` starts each path in the refusal, as in `params.lines[2].sku`. The schema must have no `schemaProblem`. */
export function assertMatchesSchema(schema: Json, value: Json, label: string): void {
  assertMatches(schema, value, label);
}

/**
 * For members that are added to an object after it was checked. Only those that the schema declares are judged, in the
 * light of the others, and nothing is required of the object as a whole.
 */
export function assertMembersMatch(schema: JsonObject, object: JsonObject, added: JsonObject, label: string): void {
  const entry = validatorsFor(schema);
  entry.isDeclared ??= declaredKeys(prepareSchema(schema));
  const { isDeclared } = entry;
  const keys = new Set(Object.keys(added).filter(isDeclared));
  if (keys.size === 0) return;
  const declared = Object.fromEntries(Object.entries(object).filter(([key]) => isDeclared(key)));
  assertMatches(schema, declared, label, ({ instancePath }) =>
    pointerKeys(instancePath)
      .slice(0, 1)
      .some((key) => keys.has(key)),
  );
}

function assertMatches(schema: Json, value: Json, label: string, counts?: (error: ErrorObject) => boolean): void {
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
  const shown = mismatches.slice(0, MAX_IN_MESSAGE).map(({ message }) => message);
  if (mismatches.length > shown.length) shown.push('The details list more.');
  throw new Refusal('INVALID_PARAMS', shown.join(' '), mismatches);
}

/** Why the schema cannot be used, as a phrase. `spend` hears what finding out costs, in compiled subschemas. */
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
