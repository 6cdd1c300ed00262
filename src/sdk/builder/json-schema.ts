import { z } from 'zod';
import type { JsonObject } from '../../common/json/exact.ts';

/** Describes the schema's input, not its output: the service checks data, but applies no defaults or transforms. */
export function jsonSchemaOf(schema: z.ZodType, role: string, unrepresentable: 'throw' | 'any' = 'throw'): JsonObject {
  try {
    const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable });
    return rest as JsonObject;
  } catch (cause) {
    throw new TypeError(`The ${role} schema must describe JSON. ${(cause as Error).message}.`, { cause });
  }
}
