/**
 * The formats of a task's message. Its large parts were printed once, and each attempt's fields are joined to that
 * text, so that publishing neither parses nor prints the message's data.
 */

import type { Outgoing } from '../broker/types.ts';
import { publicId } from '../common/model/ids.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { TaskMessage } from '../engine/message.ts';
import { printMessage } from '../engine/message.ts';
import type { Sendable } from '../engine/model.ts';
import { Unread } from '../engine/unread.ts';

/** The message without the fields of its attempt. */
export function payloadText({ id, payload }: Sendable): string {
  if (payload === null || payload instanceof Unread) throw new Error(`Task ${id} has no message at hand`);
  return typeof payload === 'string' ? payload : printMessage(payload as TaskMessage);
}

export function fullMessage(task: Sendable): string {
  return `{"taskId":"${publicId('task', task.id)}","attempt":${task.attempt},${payloadText(task).slice(1)}`;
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
  return {
    queue: task.queueName ?? '',
    body: queuedMessage(task),
    messageId: `${publicId('task', task.id)}:${task.attempt}`,
    type: task.addressName ?? '',
    headers,
  };
}

/** A polled message has no headers, so its trace context and `redelivered` are among its fields. */
export function polledMessage(task: Sendable, trace: TraceContext | undefined): string {
  const message = queuedMessage(task);
  const fields = task.redelivered ? { ...trace, redelivered: true } : trace;
  return fields ? `${message.slice(0, -1)},${JSON.stringify(fields).slice(1)}` : message;
}
