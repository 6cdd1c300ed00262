import type { Json } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { assertMatchesSchema, schemaProblem } from '../json-schema.ts';

/** Why a value that is written in a plan does not fit a schema. An unusable schema is reported elsewhere. */
export function schemaMismatch(schema: Json | undefined, value: Json, label: string): string | undefined {
  if (!schema || schemaProblem(schema)) return undefined;
  try {
    assertMatchesSchema(schema, value, label);
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}
