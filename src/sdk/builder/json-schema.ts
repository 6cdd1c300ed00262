import { z } from 'zod';
import type { JsonObject } from '../../common/json.ts';

/** The service checks data and stores it as it came, so the schema's input side is the one that holds. */
export function jsonSchemaOf(schema: z.ZodType, role: string, unrepresentable: 'throw' | 'any' = 'throw'): JsonObject {
  try {
    const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable });
    return rest as JsonObject;
  } catch (cause) {
    throw new TypeError(`The ${role} schema must describe JSON. ${(cause as Error).message}.`, { cause });
  }
}
