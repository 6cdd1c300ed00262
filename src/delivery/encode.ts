/**
 * The formats of a task's message. Its large parts were printed once, and each attempt's fields are joined to that
 * text, so that publishing neither parses nor prints the message's data.
 */

import type { Outgoing } from '../broker/types.ts';
import { ExactNumber, type Json, parseJson } from '../common/json/exact.ts';
import { merge } from '../common/json/merge.ts';
import { publicId, uuidOf } from '../common/model/ids.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { TaskMessage } from '../engine/message.ts';
import { printMessage, TEXT } from '../engine/message.ts';
import type { Sendable } from '../engine/model.ts';
import { Unread } from '../engine/unread.ts';
import { isForeign } from '../plan/amqp.ts';
import { PROTOCOLS } from './formats.ts';

/** The message without the fields of its attempt. */
export function payloadText({ id, payload }: Sendable): string {
  if (payload === null || payload instanceof Unread) throw new Error(`Task ${id} has no message at hand`);
  return typeof payload === 'string' ? payload : printMessage(payload as TaskMessage);
}

export function messageIn(task: Sendable): TaskMessage {
  const { payload } = task;
  const isAtHand = typeof payload === 'object' && payload !== null && !(payload instanceof Unread);
  return (isAtHand ? payload : parseJson(payloadText(task))) as unknown as TaskMessage;
}

export function fullMessage(task: Sendable): string {
  const text = task.policy?.amqp
    ? printMessage({ ...messageIn(task), amqp: undefined, [TEXT]: undefined })
    : payloadText(task);
  return `{"taskId":"${publicId('task', task.id)}","attempt":${task.attempt},${text.slice(1)}`;
}

const attemptId = (taskId: string, attempt: number) => `${publicId('task', taskId)}:${attempt}`;

/** The attempt that a message id or a correlation id names, if it is one of Shiftline's. */
export function attemptIn(id: string): { taskId: string; attempt: number } | undefined {
  const [, task = '', attempt] = /^(.*):(\d{1,9})$/.exec(id) ?? [];
  const taskId = uuidOf('task', task);
  return taskId === undefined ? undefined : { taskId, attempt: Number(attempt) };
}

/** What goes on the queue. A task that must be claimed shows no data until it is. */
export function queuedMessage(task: Sendable): string {
  if (!task.policy?.mustClaim) return fullMessage(task);
  const { params, results, input, undo, ...envelope } = JSON.parse(fullMessage(task));
  return JSON.stringify({ ...envelope, mustClaim: true });
}

export function amqpMessage(task: Sendable, { traceparent, tracestate }: TraceContext): Outgoing {
  const headers: Outgoing['headers'] = tracestate ? { traceparent, tracestate } : { traceparent };
  if (task.isResent) headers['x-shiftline-resent'] = true;
  const { id, attempt, addressName, policy } = task;
  const [queue, messageId, type] = [task.queueName ?? '', attemptId(id, attempt), addressName ?? undefined];
  if (!policy?.amqp) return { queue, body: queuedMessage(task), messageId, type, headers };

  const { format, exchange, reply: wantsReply = true } = policy.amqp;
  const message = messageIn(task);
  const { routingKey = '', contentType, headers: given = {} } = message.amqp ?? {};
  for (const [name, value] of Object.entries(given)) if (value !== null) headers[name] = headerValue(value);
  const via = exchange === undefined ? undefined : { exchange, routingKey };
  if (!isForeign(format))
    return { queue, via, body: queuedMessage({ ...task, payload: message }), messageId, type, headers, contentType };

  const correlationId = attemptId(id, task.repeatsAttempt ?? attempt);
  const request = { input: message.input ?? null, addressName, correlationId, wantsReply };
  const { body, contentEncoding, headers: protocolHeaders } = PROTOCOLS[format].encode(request);
  const foreign = { correlationId, answeredIn: wantsReply ? format : undefined };
  return {
    queue,
    via,
    foreign,
    body,
    messageId,
    type,
    headers: merge(protocolHeaders, headers),
    contentType,
    contentEncoding,
  };
}

/** A number that AMQP could not carry exactly goes as text. */
function headerValue(value: Json): Outgoing['headers'][string] {
  if (typeof value !== 'number' && !(value instanceof ExactNumber)) return value as string | boolean;
  const number = parseJson(String(value), 'value');
  return typeof number === 'number' && Math.abs(number) <= Number.MAX_SAFE_INTEGER ? number : String(value);
}

/** A polled message has no headers, so its trace context and `redelivered` are among its fields. */
export function polledMessage(task: Sendable, trace: TraceContext | undefined): string {
  const message = queuedMessage(task);
  const fields = task.redelivered ? { ...trace, redelivered: true } : trace;
  return fields ? `${message.slice(0, -1)},${JSON.stringify(fields).slice(1)}` : message;
}
