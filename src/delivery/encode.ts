/**
 * The formats of a task's message. It is printed once, as the task's stored `payload`. Each attempt's fields are then
 * joined to that text, so that publishing neither parses nor prints the message's data.
 */

import type { Outgoing } from '../broker/types.ts';
import { parseJson } from '../common/json/exact.ts';
import { stringifyWithData } from '../common/json/printed.ts';
import { publicId } from '../common/model/ids.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { MessageCodec, TaskMessage } from '../engine/message.ts';
import type { Task } from '../engine/model.ts';

export const messageCodec: MessageCodec = {
  encode: stringifyWithData,
  decode: (payload) => parseJson(payload) as unknown as TaskMessage,
  decodeIfSensitive(payload) {
    // The text can also occur in the message's data, so a match is confirmed by parsing.
    const message = payload.includes('"sensitive":true') ? messageCodec.decode(payload) : undefined;
    return message?.sensitive ? message : undefined;
  },
};

export function fullMessage({ id, attempt, payload }: Task): string {
  if (payload === null) throw new Error(`Task ${id} has no message`);
  return `{"taskId":"${publicId('task', id)}","attempt":${attempt},${payload.slice(1)}`;
}

/** What goes on the queue. A task that must be claimed shows no data until it is. */
export function queuedMessage(task: Task): string {
  if (!task.policy?.mustClaim) return fullMessage(task);
  const { params, results, input, undo, ...envelope } = JSON.parse(fullMessage(task));
  return JSON.stringify({ ...envelope, mustClaim: true });
}

export function amqpMessage(task: Task, { traceparent, tracestate }: TraceContext): Outgoing {
  return {
    queue: task.queueName ?? '',
    body: queuedMessage(task),
    messageId: `${publicId('task', task.id)}:${task.attempt}`,
    type: task.addressName ?? '',
    headers: tracestate ? { traceparent, tracestate } : { traceparent },
  };
}

/** A polled message has no headers, so its trace context is among its fields. */
export function polledMessage(task: Task, trace: TraceContext | undefined): string {
  const message = queuedMessage(task);
  return trace ? `${message.slice(0, -1)},${JSON.stringify(trace).slice(1)}` : message;
}
