/** The zod building blocks that plans and the API share. */
import { z } from 'zod';
import { ExactNumber, isJsonObject, type Json, type JsonObject } from '../json/exact.ts';
import { DURATION_HINT, parseDuration, TIME_HINT } from '../time/duration.ts';
import { MAX_NAME_LENGTH } from './limits.ts';

// `z.json()` and `z.record()` copy their input and drop `__proto__`; these two pass it through untouched.
export const jsonValue = z.unknown() as z.ZodType<Json, Json>;
export const jsonObject = z
  .unknown()
  .refine(isJsonObject, 'must be a JSON object')
  .meta({ type: 'object' }) as z.ZodType<JsonObject, JsonObject>;

/** A number field that also reads spellings like `3.0`, which many languages print. */
export function numeric(schema: z.ZodNumber) {
  const asNumber = (value: number | ExactNumber) => (value instanceof ExactNumber ? value.toNumber() : value);
  return z.preprocess(asNumber, schema);
}

/** Names go into indexed text columns, which hold neither NUL nor lone surrogates, and only so many bytes. */
export const name = z
  .string()
  .min(1, 'must not be empty')
  .max(MAX_NAME_LENGTH, `must have at most ${MAX_NAME_LENGTH} characters`)
  .refine((text) => !/[\p{Cc}\p{Cs}]/u.test(text), 'must not contain control characters or lone surrogates');

/** AMQP carries queue names and message types in at most 255 bytes. */
export const amqpName = name.refine(
  (text) => new TextEncoder().encode(text).length <= 255,
  'must have at most 255 bytes of UTF-8',
);

export const queueName = amqpName.refine(
  (text) => !/^(amq\.|shiftline\.(replies|parked)$)/.test(text),
  'is reserved: RabbitMQ keeps names that start with "amq.", and Shiftline its reply and parked queues',
);

export const duration = z
  .string()
  .refine((text) => parseDuration(text) !== undefined, `must be ${DURATION_HINT}`)
  .meta({ examples: ['30s'] });

export const isoTime = z.iso.datetime({ offset: true, error: `must be ${TIME_HINT}` });

export const failure = z.strictObject({
  message: z.string(),
  code: z.string().optional(),
  category: z.string().optional(),
  details: jsonValue.optional(),
});
export type Failure = z.infer<typeof failure>;
