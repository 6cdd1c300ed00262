/** Computes the routing key and the properties of a message that only RabbitMQ can deliver. */

import { ifGiven } from '../../common/if-given.ts';
import { ExactNumber, type Json, type JsonObject } from '../../common/json/exact.ts';
import { jsonBytes } from '../../common/json/size.ts';
import { Refusal } from '../../common/model/errors.ts';
import { MAX_HEADER_BYTES, MAX_SHORT_STRING_BYTES } from '../../common/model/limits.ts';
import { isForeign } from '../../plan/amqp.ts';
import { keyText } from '../../plan/expressions/index.ts';
import { isTemplated } from '../../plan/expressions/template.ts';
import type { Action } from '../../plan/schema.ts';
import type { Draft } from '../draft.ts';
import { evaluate, type Locals, refuseNull, sensitivityOf, wrongValue } from '../evaluate.ts';
import type { AmqpFields } from '../message.ts';

/** `hasInput` is false where the action gives its message no data of its own. */
export function amqpFieldsOf(draft: Draft, action: Action, locals: Locals, hasInput: boolean): AmqpFields {
  const { routingKey, contentType, headers, failWhen = '', format } = action;
  const { item, index, error } = locals;
  return {
    routingKey: ifGiven(routingKey, (template) => shortString(draft, template, locals)),
    contentType: ifGiven(contentType, (template) => shortString(draft, template, locals)),
    headers: ifGiven(headers, (templates) => headersOf(draft, templates, locals)),
    sendsParams: (isForeign(format) && !hasInput) || undefined,
    locals: /\b(item|index|error)\b/.test(failWhen) ? { item, index, error } : undefined,
  };
}

/** A computed routing key, if anyone may be shown it. */
export function shownRoutingKey(draft: Draft, action: Action, { routingKey }: AmqpFields, locals: Locals) {
  if (routingKey === undefined || routingKey === action.routingKey) return undefined;
  const sensitivity = sensitivityOf(draft, action.routingKey ?? null, routingKey, locals);
  return Object.values(sensitivity ?? {}).some(Boolean) ? undefined : routingKey;
}

function shortString(draft: Draft, template: string, locals: Locals): string {
  if (!isTemplated(template)) return template;
  const text = evaluate(draft, template, locals, (source, value) => {
    if (!isScalar(refuseNull(source, value))) throw wrongValue(source, 'must be text or a number');
    return keyText(value, draft.allowance.expressions);
  }) as string;
  if (Buffer.byteLength(text) <= MAX_SHORT_STRING_BYTES) return text;
  throw wrongValue(template, `must have at most ${MAX_SHORT_STRING_BYTES} bytes of UTF-8, which is AMQP's limit`);
}

const isScalar = (value: Json) => typeof value !== 'object' || value === null || value instanceof ExactNumber;

function headersOf(draft: Draft, templates: JsonObject, locals: Locals): JsonObject {
  const headers = evaluate(draft, templates, locals) as JsonObject;
  for (const [name, value] of Object.entries(headers)) {
    if (!isScalar(value))
      throw wrongValue(templates[name] ?? null, 'must be text, a number or a boolean, to be a header');
  }
  if (jsonBytes(headers) <= MAX_HEADER_BYTES) return headers;
  throw new Refusal(
    'TOO_LARGE',
    `A message's headers may take ${MAX_HEADER_BYTES} bytes. Send large values in \`input\`.`,
  );
}
